apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "0"
  labels:
    app.kubernetes.io/name: admission-registry
  name: admission-registry
  namespace: admission-registry
spec:
  minReadySeconds: 0
  progressDeadlineSeconds: 120
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: admission-registry
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: admission-registry
    spec:
      automountServiceAccountToken: false
      containers:
        - args:
            - serve
            - --policy=/etc/webhook/policy/policy.yaml
            - --port=10250
            - --webhook-configuration=admission-registry
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          image: registry.example/platform/admission-registry:1.0.0
          imagePullPolicy: IfNotPresent
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: 10250
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 5
          name: webhook
          ports:
            - containerPort: 10250
              name: https
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /readyz
              port: 10250
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            limits:
              memory: 320Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            privileged: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true
          startupProbe:
            failureThreshold: 60
            httpGet:
              path: /healthz
              port: 10250
              scheme: HTTPS
            periodSeconds: 1
            timeoutSeconds: 5
          volumeMounts:
            - mountPath: /etc/webhook/policy
              name: policy
              readOnly: true
            - mountPath: /etc/webhook/certs
              name: tls
              readOnly: true
      dnsPolicy: ClusterFirst
      hostNetwork: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: admission-registry
      restartPolicy: Always
      securityContext:
        fsGroupChangePolicy: Always
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: admission-registry
      setHostnameAsFQDN: false
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: admission-registry
          matchLabelKeys:
            - pod-template-hash
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
        - labelSelector:
            matchLabels:
              app.kubernetes.io/name: admission-registry
          matchLabelKeys:
            - pod-template-hash
          maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
      volumes:
        - configMap:
            name: admission-registry-policy-ec27e39f76
          name: policy
        - name: tls
          secret:
            optional: false
            secretName: admission-registry-tls
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
  labels:
    app.kubernetes.io/name: admission-registry
  name: admission-registry
description: The admission webhook, which other pods may be waiting for.
value: 1000000000
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "0"
  labels:
    app.kubernetes.io/name: admission-registry
  name: admission-registry
  namespace: admission-registry
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: admission-registry
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "0"
  labels:
    app.kubernetes.io/name: admission-registry
  name: admission-registry
  namespace: admission-registry
spec:
  externalIPs: []
  ports:
    - name: https
      port: 443
      targetPort: 10250
  selector:
    app.kubernetes.io/name: admission-registry
  type: ClusterIP
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "0"
  labels:
    app.kubernetes.io/name: admission-registry
  name: admission-registry
  namespace: admission-registry
spec:
  ingress:
    - ports:
        - port: 10250
          protocol: TCP
  podSelector:
    matchLabels:
      app.kubernetes.io/name: admission-registry
  policyTypes:
    - Ingress
    - Egress
