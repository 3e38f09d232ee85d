apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
    argocd.argoproj.io/hook: Skip
    argocd.argoproj.io/sync-wave: "1"
  labels:
    app.kubernetes.io/name: admission-registry
  name: admission-registry
webhooks:
  - admissionReviewVersions:
      - v1
    clientConfig:
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJsakNDQVR5Z0F3SUJBZ0lSQU9kWVhGNkpuaG80dTk3ZVowTWtRaGt3Q2dZSUtvWkl6ajBFQXdJd0tURW4KTUNVR0ExVUVBeE1lWVdSdGFYTnphVzl1TFhKbFoybHpkSEo1SUVOQklEVmtaak13Wm1NeE1CNFhEVEkzTURFdwpNakF4TVRnMU1Gb1hEVE0yTVRJek1EQXlNVGcxTUZvd0tURW5NQ1VHQTFVRUF4TWVZV1J0YVhOemFXOXVMWEpsCloybHpkSEo1SUVOQklEVmtaak13Wm1NeE1Ga3dFd1lIS29aSXpqMENBUVlJS29aSXpqMERBUWNEUWdBRVVOalQKUmVHL3M0RDQwMFZDNjgxYVFFT2pkTS9TNzhhUXNOYnNqUmlvdEZwVGRCeFViVnh2MlJXMHAyQ2hGSHBMc2duZQo2YUt6Qkg0SlhkdEFSLyt2SmFORk1FTXdFZ1lEVlIwVEFRSC9CQWd3QmdFQi93SUJBREFPQmdOVkhROEJBZjhFCkJBTUNBZ1F3SFFZRFZSME9CQllFRkYzekQ4RlFjQk1IcWdMaEx3T3VVS1VVTmw1RE1Bb0dDQ3FHU000OUJBTUMKQTBnQU1FVUNJQ0k5SGN3MFJUc2FzVFhqb3ZrNjA1Mlc3QmJjQ25hcGdsT2crdWUvSy9kRUFpRUFnQldRamZKRwpabjg4NVBPczNCVGlxUHg2VlNJSUtvUXZiVnBwUzNHYUo1bz0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQotLS0tLUJFR0lOIENFUlRJRklDQVRFLS0tLS0KTUlJQmxUQ0NBVHlnQXdJQkFnSVJBTmFucnA4WW00aVdSZ0VteS9lSUZpOHdDZ1lJS29aSXpqMEVBd0l3S1RFbgpNQ1VHQTFVRUF4TWVZV1J0YVhOemFXOXVMWEpsWjJsemRISjVJRU5CSUdZeU1qQTFOekExTUI0WERUSTNNREV3Ck1qQXhNVGcxTVZvWERUTTJNVEl6TURBeU1UZzFNVm93S1RFbk1DVUdBMVVFQXhNZVlXUnRhWE56YVc5dUxYSmwKWjJsemRISjVJRU5CSUdZeU1qQTFOekExTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowREFRY0RRZ0FFa2dNVwpIZmUzVTQ5a0FsamgxZUJPTVovTmZLRjB5ZjJ6ODEyY0diZnhIc1RvNlcxZU93ZE1ybDh5a1RDMXZDSnVwRmdmClNtd04rVnNkNERJSUtrdXB0cU5GTUVNd0VnWURWUjBUQVFIL0JBZ3dCZ0VCL3dJQkFEQU9CZ05WSFE4QkFmOEUKQkFNQ0FnUXdIUVlEVlIwT0JCWUVGUElnVndVWTgybURJYk5lRS9XMnI5cjAzb2xoTUFvR0NDcUdTTTQ5QkFNQwpBMGNBTUVRQ0lHT2pqSlZjalR5MS9kQi9McVZFYXYrWjBRNWxPVnJPejM2YkNTMzZkU1ZBQWlBaW1nZ3lSYlg0CnpTTnlTNVUwNkJ6MWZ1ZzVIMS9OeDZMYjRJY2xlcjVRR0E9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
      service:
        name: admission-registry
        namespace: admission-registry
        path: /mutate/workloads
        port: 443
    failurePolicy: Ignore
    matchConditions:
      - expression: '!has(object.metadata.annotations) || !("io.ydzs.admission-registry/status" in object.metadata.annotations && object.metadata.annotations["io.ydzs.admission-registry/status"].lowerAscii() in ["mutated"] || "io.ydzs.admission-registry/mutate" in object.metadata.annotations && object.metadata.annotations["io.ydzs.admission-registry/mutate"].lowerAscii() in ["n","no","false","off"])'
        name: needs-the-webhook
    matchPolicy: Equivalent
    name: annotate.admission-registry.ydzs.io
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - admission-registry
            - argocd
            - kube-system
    objectSelector: {}
    reinvocationPolicy: Never
    rules:
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - deployments
        scope: Namespaced
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - services
        scope: Namespaced
    sideEffects: None
    timeoutSeconds: 2
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
    argocd.argoproj.io/hook: Skip
    argocd.argoproj.io/sync-wave: "1"
  labels:
    app.kubernetes.io/name: admission-registry
  name: admission-registry
webhooks:
  - admissionReviewVersions:
      - v1
    clientConfig:
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJsakNDQVR5Z0F3SUJBZ0lSQU9kWVhGNkpuaG80dTk3ZVowTWtRaGt3Q2dZSUtvWkl6ajBFQXdJd0tURW4KTUNVR0ExVUVBeE1lWVdSdGFYTnphVzl1TFhKbFoybHpkSEo1SUVOQklEVmtaak13Wm1NeE1CNFhEVEkzTURFdwpNakF4TVRnMU1Gb1hEVE0yTVRJek1EQXlNVGcxTUZvd0tURW5NQ1VHQTFVRUF4TWVZV1J0YVhOemFXOXVMWEpsCloybHpkSEo1SUVOQklEVmtaak13Wm1NeE1Ga3dFd1lIS29aSXpqMENBUVlJS29aSXpqMERBUWNEUWdBRVVOalQKUmVHL3M0RDQwMFZDNjgxYVFFT2pkTS9TNzhhUXNOYnNqUmlvdEZwVGRCeFViVnh2MlJXMHAyQ2hGSHBMc2duZQo2YUt6Qkg0SlhkdEFSLyt2SmFORk1FTXdFZ1lEVlIwVEFRSC9CQWd3QmdFQi93SUJBREFPQmdOVkhROEJBZjhFCkJBTUNBZ1F3SFFZRFZSME9CQllFRkYzekQ4RlFjQk1IcWdMaEx3T3VVS1VVTmw1RE1Bb0dDQ3FHU000OUJBTUMKQTBnQU1FVUNJQ0k5SGN3MFJUc2FzVFhqb3ZrNjA1Mlc3QmJjQ25hcGdsT2crdWUvSy9kRUFpRUFnQldRamZKRwpabjg4NVBPczNCVGlxUHg2VlNJSUtvUXZiVnBwUzNHYUo1bz0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQotLS0tLUJFR0lOIENFUlRJRklDQVRFLS0tLS0KTUlJQmxUQ0NBVHlnQXdJQkFnSVJBTmFucnA4WW00aVdSZ0VteS9lSUZpOHdDZ1lJS29aSXpqMEVBd0l3S1RFbgpNQ1VHQTFVRUF4TWVZV1J0YVhOemFXOXVMWEpsWjJsemRISjVJRU5CSUdZeU1qQTFOekExTUI0WERUSTNNREV3Ck1qQXhNVGcxTVZvWERUTTJNVEl6TURBeU1UZzFNVm93S1RFbk1DVUdBMVVFQXhNZVlXUnRhWE56YVc5dUxYSmwKWjJsemRISjVJRU5CSUdZeU1qQTFOekExTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowREFRY0RRZ0FFa2dNVwpIZmUzVTQ5a0FsamgxZUJPTVovTmZLRjB5ZjJ6ODEyY0diZnhIc1RvNlcxZU93ZE1ybDh5a1RDMXZDSnVwRmdmClNtd04rVnNkNERJSUtrdXB0cU5GTUVNd0VnWURWUjBUQVFIL0JBZ3dCZ0VCL3dJQkFEQU9CZ05WSFE4QkFmOEUKQkFNQ0FnUXdIUVlEVlIwT0JCWUVGUElnVndVWTgybURJYk5lRS9XMnI5cjAzb2xoTUFvR0NDcUdTTTQ5QkFNQwpBMGNBTUVRQ0lHT2pqSlZjalR5MS9kQi9McVZFYXYrWjBRNWxPVnJPejM2YkNTMzZkU1ZBQWlBaW1nZ3lSYlg0CnpTTnlTNVUwNkJ6MWZ1ZzVIMS9OeDZMYjRJY2xlcjVRR0E9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
      service:
        name: admission-registry
        namespace: admission-registry
        path: /validate/workloads
        port: 443
    failurePolicy: Fail
    matchConditions:
      - expression: '!(((((size(object.spec.containers) <= 48 && object.spec.containers.all(c, has(c.image) && (size(c.image) <= 128 && (c.image.matches("^(?:(?:docker\\.io/library|gcr\\.io|registry\\.k8s\\.io)(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+)(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") || (!(size(c.image) in [64,71]) && c.image.matches("^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$")))))) || !has(object.spec.containers)) && (!has(object.spec.initContainers) || (size(object.spec.initContainers) <= 12 && object.spec.initContainers.all(c, has(c.image) && (size(c.image) <= 128 && (c.image.matches("^(?:(?:docker\\.io/library|gcr\\.io|registry\\.k8s\\.io)(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+)(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") || (!(size(c.image) in [64,71]) && c.image.matches("^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$"))))))) && (object.spec.volumes.all(v, !has(v.image)) || !has(object.spec.volumes)) && !has(object.spec.ephemeralContainers)) || [((has(object.spec.containers) ? object.spec.containers : []) + (has(object.spec.initContainers) ? object.spec.initContainers : []) + (has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : [])).map(c, has(c.image) ? c.image : "") + (has(object.spec.volumes) ? object.spec.volumes : []).map(v, has(v.image), has(v.image.reference) ? v.image.reference : "")].all(images, [oldObject == null ? [] : ((has(oldObject.spec.containers) ? oldObject.spec.containers : []) + (has(oldObject.spec.initContainers) ? oldObject.spec.initContainers : []) + (has(oldObject.spec.ephemeralContainers) ? oldObject.spec.ephemeralContainers : [])).map(c, has(c.image) ? c.image : "") + (has(oldObject.spec.volumes) ? oldObject.spec.volumes : []).map(v, has(v.image), has(v.image.reference) ? v.image.reference : "")].all(old, (size(images) <= 145 && size(old) <= 250 && images.all(i, i in old || [(size(i) <= 128 && !i.contains("docker.io/") && i.matches("^[a-z0-9]+(?:-+[a-z0-9]+)*(?:[.][a-z0-9]+(?:-+[a-z0-9]+)*)+(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$")) ? i : (size(i) < 248 && i.matches("^(?:(?:(?:[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*(?:[.][a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*)*|\\[[a-f0-9]*:[a-f0-9:]*\\])(?::[0-9]+)?|[a-z0-9]+(?:(?:_|__|-+)[a-z0-9]+)*)/(?:[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*/)*)?[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\\w[\\w.-]*)?(?:@|$)") && (!i.contains("@") || i.matches("^[^@]+@sha(?:256:[a-f0-9]{64}|384:[a-f0-9]{96}|512:[a-f0-9]{128})$")) && (size(i) < 64 || !(i.matches("^(?:sha256:)?[a-f0-9]{64}$"))) && (size(i) < 128 || !(i.matches(":[\\w.-]{129}")))) ? (i.matches("^(?:localhost|[^/.:A-Z]*[.:A-Z][^/]*)/") ? (i.matches("(?i)^(?:index[.])?docker[.]io/") ? (i.matches("^[^/A-Z]+/[^/]+$") ? "docker.io/library" : "docker.io") + i.find("/.*") : i) : (!i.contains("/") ? "docker.io/library" : "docker.io") + "/" + i).lowerAscii() : ""].all(n, (n.find("^[^/]+(?:/[^/:@]+){1}") in ["docker.io/library"] || n.find("^[^/]+") in ["gcr.io","registry.k8s.io"]))))))))'
        name: needs-the-webhook
    matchPolicy: Equivalent
    name: pods.admission-registry.ydzs.io
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - admission-registry
            - argocd
            - kube-system
    objectSelector: {}
    rules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - pods
          - pods/ephemeralcontainers
        scope: Namespaced
    sideEffects: None
    timeoutSeconds: 10
  - admissionReviewVersions:
      - v1
    clientConfig:
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJsakNDQVR5Z0F3SUJBZ0lSQU9kWVhGNkpuaG80dTk3ZVowTWtRaGt3Q2dZSUtvWkl6ajBFQXdJd0tURW4KTUNVR0ExVUVBeE1lWVdSdGFYTnphVzl1TFhKbFoybHpkSEo1SUVOQklEVmtaak13Wm1NeE1CNFhEVEkzTURFdwpNakF4TVRnMU1Gb1hEVE0yTVRJek1EQXlNVGcxTUZvd0tURW5NQ1VHQTFVRUF4TWVZV1J0YVhOemFXOXVMWEpsCloybHpkSEo1SUVOQklEVmtaak13Wm1NeE1Ga3dFd1lIS29aSXpqMENBUVlJS29aSXpqMERBUWNEUWdBRVVOalQKUmVHL3M0RDQwMFZDNjgxYVFFT2pkTS9TNzhhUXNOYnNqUmlvdEZwVGRCeFViVnh2MlJXMHAyQ2hGSHBMc2duZQo2YUt6Qkg0SlhkdEFSLyt2SmFORk1FTXdFZ1lEVlIwVEFRSC9CQWd3QmdFQi93SUJBREFPQmdOVkhROEJBZjhFCkJBTUNBZ1F3SFFZRFZSME9CQllFRkYzekQ4RlFjQk1IcWdMaEx3T3VVS1VVTmw1RE1Bb0dDQ3FHU000OUJBTUMKQTBnQU1FVUNJQ0k5SGN3MFJUc2FzVFhqb3ZrNjA1Mlc3QmJjQ25hcGdsT2crdWUvSy9kRUFpRUFnQldRamZKRwpabjg4NVBPczNCVGlxUHg2VlNJSUtvUXZiVnBwUzNHYUo1bz0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQotLS0tLUJFR0lOIENFUlRJRklDQVRFLS0tLS0KTUlJQmxUQ0NBVHlnQXdJQkFnSVJBTmFucnA4WW00aVdSZ0VteS9lSUZpOHdDZ1lJS29aSXpqMEVBd0l3S1RFbgpNQ1VHQTFVRUF4TWVZV1J0YVhOemFXOXVMWEpsWjJsemRISjVJRU5CSUdZeU1qQTFOekExTUI0WERUSTNNREV3Ck1qQXhNVGcxTVZvWERUTTJNVEl6TURBeU1UZzFNVm93S1RFbk1DVUdBMVVFQXhNZVlXUnRhWE56YVc5dUxYSmwKWjJsemRISjVJRU5CSUdZeU1qQTFOekExTUZrd0V3WUhLb1pJemowQ0FRWUlLb1pJemowREFRY0RRZ0FFa2dNVwpIZmUzVTQ5a0FsamgxZUJPTVovTmZLRjB5ZjJ6ODEyY0diZnhIc1RvNlcxZU93ZE1ybDh5a1RDMXZDSnVwRmdmClNtd04rVnNkNERJSUtrdXB0cU5GTUVNd0VnWURWUjBUQVFIL0JBZ3dCZ0VCL3dJQkFEQU9CZ05WSFE4QkFmOEUKQkFNQ0FnUXdIUVlEVlIwT0JCWUVGUElnVndVWTgybURJYk5lRS9XMnI5cjAzb2xoTUFvR0NDcUdTTTQ5QkFNQwpBMGNBTUVRQ0lHT2pqSlZjalR5MS9kQi9McVZFYXYrWjBRNWxPVnJPejM2YkNTMzZkU1ZBQWlBaW1nZ3lSYlg0CnpTTnlTNVUwNkJ6MWZ1ZzVIMS9OeDZMYjRJY2xlcjVRR0E9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
      service:
        name: admission-registry
        namespace: admission-registry
        path: /validate/workloads
        port: 443
    failurePolicy: Fail
    matchConditions:
      - expression: '!(([has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template.spec : object.spec.template.spec].map(s, (((size(s.containers) <= 48 && s.containers.all(c, has(c.image) && (size(c.image) <= 128 && (c.image.matches("^(?:(?:docker\\.io/library|gcr\\.io|registry\\.k8s\\.io)(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+)(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") || (!(size(c.image) in [64,71]) && c.image.matches("^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$")))))) || !has(s.containers)) && (!has(s.initContainers) || (size(s.initContainers) <= 12 && s.initContainers.all(c, has(c.image) && (size(c.image) <= 128 && (c.image.matches("^(?:(?:docker\\.io/library|gcr\\.io|registry\\.k8s\\.io)(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+)(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") || (!(size(c.image) in [64,71]) && c.image.matches("^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$"))))))) && (s.volumes.all(v, !has(v.image)) || !has(s.volumes)) && !has(s.ephemeralContainers)))[0] || [[has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template.spec : object.spec.template.spec].map(s, ((has(s.containers) ? s.containers : []) + (has(s.initContainers) ? s.initContainers : []) + (has(s.ephemeralContainers) ? s.ephemeralContainers : [])).map(c, has(c.image) ? c.image : "") + (has(s.volumes) ? s.volumes : []).map(v, has(v.image), has(v.image.reference) ? v.image.reference : ""))[0]].all(images, [oldObject == null ? [] : [has(oldObject.spec.jobTemplate) ? oldObject.spec.jobTemplate.spec.template.spec : oldObject.spec.template.spec].map(s, ((has(s.containers) ? s.containers : []) + (has(s.initContainers) ? s.initContainers : []) + (has(s.ephemeralContainers) ? s.ephemeralContainers : [])).map(c, has(c.image) ? c.image : "") + (has(s.volumes) ? s.volumes : []).map(v, has(v.image), has(v.image.reference) ? v.image.reference : ""))[0]].all(old, (size(images) <= 145 && size(old) <= 250 && images.all(i, i in old || [(size(i) <= 128 && !i.contains("docker.io/") && i.matches("^[a-z0-9]+(?:-+[a-z0-9]+)*(?:[.][a-z0-9]+(?:-+[a-z0-9]+)*)+(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+(?::\\w[\\w.-]*)?(?:@sha256:[a-f0-9]{64})?$")) ? i : (size(i) < 248 && i.matches("^(?:(?:(?:[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*(?:[.][a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*)*|\\[[a-f0-9]*:[a-f0-9:]*\\])(?::[0-9]+)?|[a-z0-9]+(?:(?:_|__|-+)[a-z0-9]+)*)/(?:[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*/)*)?[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\\w[\\w.-]*)?(?:@|$)") && (!i.contains("@") || i.matches("^[^@]+@sha(?:256:[a-f0-9]{64}|384:[a-f0-9]{96}|512:[a-f0-9]{128})$")) && (size(i) < 64 || !(i.matches("^(?:sha256:)?[a-f0-9]{64}$"))) && (size(i) < 128 || !(i.matches(":[\\w.-]{129}")))) ? (i.matches("^(?:localhost|[^/.:A-Z]*[.:A-Z][^/]*)/") ? (i.matches("(?i)^(?:index[.])?docker[.]io/") ? (i.matches("^[^/A-Z]+/[^/]+$") ? "docker.io/library" : "docker.io") + i.find("/.*") : i) : (!i.contains("/") ? "docker.io/library" : "docker.io") + "/" + i).lowerAscii() : ""].all(n, (n.find("^[^/]+(?:/[^/:@]+){1}") in ["docker.io/library"] || n.find("^[^/]+") in ["gcr.io","registry.k8s.io"]))))))))'
        name: needs-the-webhook
    matchPolicy: Equivalent
    name: workloads.admission-registry.ydzs.io
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - admission-registry
            - argocd
            - kube-system
    objectSelector: {}
    rules:
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - deployments
          - replicasets
          - statefulsets
          - daemonsets
        scope: Namespaced
      - apiGroups:
          - batch
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - jobs
          - cronjobs
        scope: Namespaced
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - replicationcontrollers
        scope: Namespaced
    sideEffects: None
    timeoutSeconds: 10
