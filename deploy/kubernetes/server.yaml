# One Ostraca server with a volume. It needs the secrets that docs/deployment.md lists.
apiVersion: v1
kind: Service
metadata:
  name: ostraca
spec:
  selector: {app: ostraca}
  ports:
    - {name: grpc, port: 8086}
    - {name: console, port: 9086}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ostraca
spec:
  serviceName: ostraca
  replicas: 1 # A second one would be another database. For more nodes, use cluster.yaml.
  selector:
    matchLabels: {app: ostraca}
  template:
    metadata:
      labels: {app: ostraca}
    spec:
      # Or Kubernetes would set OSTRACA_PORT and the like, after the service's name.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        fsGroup: 10086
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: ostraca
          image: ostraca # Build it from the Dockerfile, and name your registry here.
          command: [ostraca, serve]
          args:
            - --data=/data/tables
            - --memory=1GiB
            - --host=0.0.0.0
            - --http-port=9086
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --root-token-file=/secrets/root/token
            - --log-format=json
          ports:
            - {name: grpc, containerPort: 8086}
            - {name: console, containerPort: 9086}
          # It recovers from most troubles by itself, so there is no liveness probe.
          readinessProbe:
            httpGet: {path: /healthz, port: console, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: root, mountPath: /secrets/root, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: ostraca-tls, defaultMode: 288}} # 0440
        - {name: root, secret: {secretName: ostraca-root, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
