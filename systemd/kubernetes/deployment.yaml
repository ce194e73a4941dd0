apiVersion: apps/v1
kind: Deployment
metadata:
  name: snipd
spec:
  # No `replicas`: applying this again would undo the autoscaler's work.
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A pod ends as soon as it has answered its last request. This is only the most it may take.
      terminationGracePeriodSeconds: 960
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: snipd

      containers:
        - name: snipd
          image: localhost/snipd
          imagePullPolicy: IfNotPresent
          command: [/usr/lib/snipd/start-in-pod, /etc/snipd/config-map]
          securityContext:
            privileged: true
            runAsUser: 0
          # The limits size its admission. Equal requests make sure that it gets what it counts on.
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {cpu: "4", memory: 8Gi}
          # The gateway answers these by asking snipd.
          startupProbe: &starts
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
            terminationGracePeriodSeconds: 15
          livenessProbe: &lives
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 15
            timeoutSeconds: 12
            failureThreshold: 6
            terminationGracePeriodSeconds: 15
          lifecycle:
            # Waits for the gateway's end, as a snipd that drains starts no further case of a request.
            preStop:
              exec:
                command: [flock, /run/snipd, "true"]
          volumeMounts:
            - {name: socket, mountPath: /run/snipd}
            - {name: ids, mountPath: /run/snipd-ids.lock}
            - {name: policy, mountPath: /etc/snipd/config-map, readOnly: true}

        - name: gateway
          image: localhost/snipd
          imagePullPolicy: IfNotPresent
          # The lock is held until the gateway has ended.
          command: [flock, --shared, --no-fork, /run/snipd, snip-http]
          args:
            - --listen=[::]:8080
            - --token-file=/etc/snipd/secret/tokens
            - --stop-delay=10s
          ports:
            - {name: http, containerPort: 8080}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {cpu: 500m, memory: 2Gi}
          startupProbe: *starts
          livenessProbe: *lives
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2
          volumeMounts:
            - {name: socket, mountPath: /run/snipd, readOnly: true}
            - {name: tokens, mountPath: /etc/snipd/secret, readOnly: true}

      volumes:
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        # Every snipd on a node locks its own block of uids in this one file.
        - name: ids
          hostPath: {path: /run/snipd-ids.lock, type: FileOrCreate}
        - name: policy
          configMap: {name: snipd-policy}
        - name: tokens
          secret: {secretName: snipd-tokens, optional: false}
