# Three Ostraca nodes, on an etcd and an object store that you already have. They need the secrets
# that docs/deployment.md lists.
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
# Gives each node a name, by which the others reach it also while it starts and stops.
apiVersion: v1
kind: Service
metadata:
  name: ostraca-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: ostraca}
  ports:
    - {name: grpc, port: 8086}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ostraca
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: ostraca}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ostraca
spec:
  serviceName: ostraca-nodes
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: ostraca}
  template:
    metadata:
      labels: {app: ostraca}
    spec:
      # Or Kubernetes would set OSTRACA_PORT and the like, after the service's name.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120 # A node hands its tablets over before it stops.
      securityContext:
        runAsNonRoot: true
        fsGroup: 10086
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: ostraca}
      containers:
        - name: ostraca
          image: ostraca # Build it from the Dockerfile, and name your registry here.
          command: [ostraca, serve]
          args:
            - --etcd=$(ETCD)
            - --store=$(STORE)
            - --cache=/cache
            - --cache-size=10GiB
            - --memory=1GiB
            - --host=0.0.0.0
            - --advertise=$(POD).ostraca-nodes.$(NAMESPACE).svc
            - --http-port=9086
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            - --tls-ca=/secrets/tls/ca.crt
            - --root-token-file=/secrets/root/token
            - --log-format=json
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          envFrom:
            - secretRef: {name: ostraca-services} # ETCD, STORE and the store's AWS_* variables.
          ports:
            - {name: grpc, containerPort: 8086}
            - {name: console, containerPort: 9086}
          # A node rejoins by itself once its trouble is gone, so there is no liveness probe.
          readinessProbe:
            httpGet: {path: /healthz, port: console, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 12Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: root, mountPath: /secrets/root, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tls, secret: {secretName: ostraca-tls, defaultMode: 288}} # 0440
        - {name: root, secret: {secretName: ostraca-root, defaultMode: 288}}
