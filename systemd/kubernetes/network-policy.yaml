# In: the gateway's port, from namespaces with the label snipd-client=true. Out: nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: snipd
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: snipd
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              snipd-client: "true"
      ports:
        - {protocol: TCP, port: 8080}
