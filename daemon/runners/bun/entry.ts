// See ENTRY in park.js.
