# Stateless replicas of the starter profile. The pods meet the restricted Pod Security Standard.
#
#     docker build -f packaging/Dockerfile --build-arg MODELS=starter -t REGISTRY/umpire:0.1.0 .
#     kubectl create secret generic umpire-keys --from-file=keys=keys.txt
#     kubectl apply -f kubernetes.yaml    # once `image` names your registry
apiVersion: apps/v1
kind: Deployment
metadata:
  name: umpire
  labels: {app.kubernetes.io/name: umpire}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: umpire}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: umpire}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # more than --drain-delay and --drain-timeout together
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: umpire}
      containers:
        - name: umpire
          image: umpire:0.1.0
          args:
            - serve
            - starter
            - --offline
            - --listen=0.0.0.0:8080
            - --api-key-file=/etc/umpire/keys
            - --log-format=json
            - --drain-delay=5 # until the Service has stopped sending requests
            - --drain-timeout=25
          ports:
            - {name: http, containerPort: 8080}
          # umpire starts a thread for each CPU of the limit. `umpire plan` gives the memory.
          resources:
            requests: {cpu: "2", memory: 1536Mi, ephemeral-storage: 1Gi}
            limits: {cpu: "2", memory: 1536Mi}
          # /health answers while the models load, so there is no need for a startup probe.
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/umpire, readOnly: true}
            - {name: prepared, mountPath: /var/cache/umpire}
      volumes:
        - name: keys
          secret: {secretName: umpire-keys}
        - name: prepared
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: umpire
spec:
  selector: {app.kubernetes.io/name: umpire}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: umpire
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: umpire}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    # A replica runs one pass at a time on all its CPUs, so this is the share of time it is busy.
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: umpire
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: umpire}
