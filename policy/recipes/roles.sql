-- The roles of both recipes in snipd-databases(7). Run it as a superuser, in the database sales.
CREATE ROLE snip_reader LOGIN;
CREATE ROLE snip_writer LOGIN;

-- What every role may do by default, and would let a reader store data.
REVOKE TEMPORARY ON DATABASE sales FROM PUBLIC;
REVOKE CREATE ON SCHEMA public FROM PUBLIC;
REVOKE EXECUTE ON FUNCTION lo_creat(integer), lo_create(oid), lo_from_bytea(oid, bytea) FROM PUBLIC;

GRANT SELECT ON ALL TABLES IN SCHEMA public TO snip_reader;
GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO snip_writer;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO snip_writer;
GRANT TEMPORARY ON DATABASE sales TO snip_writer;

-- So that the server stops working for a run that has ended.
ALTER ROLE snip_reader SET client_connection_check_interval = '1s';
ALTER ROLE snip_writer SET client_connection_check_interval = '1s';
