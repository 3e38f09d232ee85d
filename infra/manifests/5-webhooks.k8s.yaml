apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
    argocd.argoproj.io/hook: Skip
    argocd.argoproj.io/sync-wave: "2"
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
        path: /mutate/workloads/913afb7258/main
        port: 443
    failurePolicy: Ignore
    matchConditions:
      - expression: |-
          // Call the webhook when a new Deployment or Service lacks the status annotation.
          !(
            (
              has(object.metadata.annotations) &&
              "io.ydzs.admission-registry/status" in object.metadata.annotations &&
              object.metadata.annotations["io.ydzs.admission-registry/status"].lowerAscii() in ["mutated"]
            ) ||
            (
              has(object.metadata.annotations) &&
              "io.ydzs.admission-registry/mutate" in object.metadata.annotations &&
              object.metadata.annotations["io.ydzs.admission-registry/mutate"].lowerAscii() in ["n", "no", "false", "off"]
            )
          )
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
    reinvocationPolicy: IfNeeded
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
    argocd.argoproj.io/sync-wave: "3"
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
        path: /validate/workloads/913afb7258/main
        port: 443
    failurePolicy: Fail
    matchConditions:
      - expression: |-
          // Call the webhook when the API server cannot confirm that every image is allowed.
          !(
            // A quick test that passes most pods
            (
              (
                (
                  size(object.spec.containers) <= 48 &&
                  object.spec.containers.all(container,
                    has(container.image) &&
                    size(container.image) <= 128 &&
                    (
                      container.image.matches(r"^(?:(?:docker\.io/library|gcr\.io|registry\.k8s\.io)(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+)(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") ||
                      (
                        !(size(container.image) in [64, 71]) &&
                        container.image.matches(r"^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$")
                      )
                    )
                  )
                ) ||
                !has(object.spec.containers)
              ) &&
              (
                !has(object.spec.initContainers) ||
                (
                  size(object.spec.initContainers) <= 12 &&
                  object.spec.initContainers.all(container,
                    has(container.image) &&
                    size(container.image) <= 128 &&
                    (
                      container.image.matches(r"^(?:(?:docker\.io/library|gcr\.io|registry\.k8s\.io)(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+)(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") ||
                      (
                        !(size(container.image) in [64, 71]) &&
                        container.image.matches(r"^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$")
                      )
                    )
                  )
                )
              ) &&
              (
                (size(object.spec.volumes) <= 500 && object.spec.volumes.all(volume, !has(volume.image))) ||
                !has(object.spec.volumes)
              ) &&
              !has(object.spec.ephemeralContainers)
            ) ||
            // Each new image is allowed
            [
              oldObject == null ?
                [] :
                [oldObject.spec].map(spec,
                [
                  (has(spec.containers) && spec.containers != null ? spec.containers : []) +
                  (has(spec.initContainers) && spec.initContainers != null ? spec.initContainers : []) +
                  (has(spec.ephemeralContainers) && spec.ephemeralContainers != null ? spec.ephemeralContainers : [])
                ].map(containers,
                [has(spec.volumes) && spec.volumes != null ? spec.volumes : []].map(volumes,
                size(containers + volumes) <= 500 ?
                  containers.map(container,
                    [has(container.name) ? container.name : "", has(container.image) ? container.image : ""]
                  ) +
                  volumes.map(volume,
                    has(volume.image),
                    [
                      has(volume.name) ? volume.name : "",
                      has(volume.image.reference) ? volume.image.reference : "",
                      dyn("volume")
                    ]
                  ) :
                  [])[0])[0])[0]
            ].map(oldImages,
            [object.spec].map(spec,
            [
              (has(spec.containers) && spec.containers != null ? spec.containers : []) +
              (has(spec.initContainers) && spec.initContainers != null ? spec.initContainers : []) +
              (has(spec.ephemeralContainers) && spec.ephemeralContainers != null ? spec.ephemeralContainers : [])
            ].map(containers,
            [has(spec.volumes) && spec.volumes != null ? spec.volumes : []].map(volumes,
            size(containers + volumes) <= 500 &&
            [
              containers.map(container,
                [has(container.name) ? container.name : "", has(container.image) ? container.image : ""]
              ) +
              volumes.map(volume,
                has(volume.image),
                [
                  has(volume.name) ? volume.name : "",
                  has(volume.image.reference) ? volume.image.reference : "",
                  dyn("volume")
                ]
              )
            ].map(images,
            size(images) <= 150 &&
            images.all(image,
              image in oldImages ||
              (
                size(image[1]) <= 247 &&
                [
                  size(image[1]) <= 128 &&
                  !image[1].contains("docker.io/") &&
                  image[1].matches(r"^[a-z0-9]+(?:-+[a-z0-9]+)*(?:[.][a-z0-9]+(?:-+[a-z0-9]+)*)+(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") ?
                    image[1] :
                    image[1].matches(r"^(?:(?:(?:[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*(?:[.][a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*)*|\[[a-f0-9]*:[a-f0-9:]*\])(?::[0-9]+)?|[a-z0-9]+(?:(?:_|__|-+)[a-z0-9]+)*)/(?:[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*/)*)?[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\w[\w.-]*)?(?:@|$)") &&
                    (
                      !image[1].contains("@") ||
                      image[1].matches("^[^@]+@sha(?:256:[a-f0-9]{64}|384:[a-f0-9]{96}|512:[a-f0-9]{128})$")
                    ) &&
                    (size(image[1]) <= 63 || !image[1].matches("^(?:sha256:)?[a-f0-9]{64}$")) &&
                    (size(image[1]) <= 128 || !image[1].matches(r":[\w.-]{129}")) ?
                      // The name with its registry spelt out
                      (
                        image[1].matches("^(?:localhost|[^/.:A-Z]*[.:A-Z][^/]*)/") ?
                          (
                            image[1].matches("(?i)^(?:index[.])?docker[.]io/") ?
                              (image[1].matches("^[^/A-Z]+/[^/]+$") ? "docker.io/library" : "docker.io") :
                              image[1].find("^[^/]+").lowerAscii()
                          ) +
                          image[1].find("/.*") :
                          (!image[1].contains("/") ? "docker.io/library" : "docker.io") + "/" + image[1]
                      ) :
                      ""
                ].all(name,
                name != "" &&
                // images.allow
                (
                  name.find("^[^/]+(?:/[^/:@]+){1}") in [
                    "docker.io/library",
                  ] ||
                  name.find("^[^/]+") in [
                    "gcr.io",
                    "registry.k8s.io",
                  ]
                ))
              )
            ))[0])[0])[0])[0])[0]
          )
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
          - pods/dynamic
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
        path: /validate/workloads/913afb7258/main
        port: 443
    failurePolicy: Fail
    matchConditions:
      - expression: |-
          // Call the webhook when the API server cannot confirm that every image is allowed.
          !(
            // A quick test that passes most pods
            [(has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : object.spec.template).spec].all(spec,
            (
              (
                size(spec.containers) <= 48 &&
                spec.containers.all(container,
                  has(container.image) &&
                  size(container.image) <= 128 &&
                  (
                    container.image.matches(r"^(?:(?:docker\.io/library|gcr\.io|registry\.k8s\.io)(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+)(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") ||
                    (
                      !(size(container.image) in [64, 71]) &&
                      container.image.matches(r"^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$")
                    )
                  )
                )
              ) ||
              !has(spec.containers)
            ) &&
            (
              !has(spec.initContainers) ||
              (
                size(spec.initContainers) <= 12 &&
                spec.initContainers.all(container,
                  has(container.image) &&
                  size(container.image) <= 128 &&
                  (
                    container.image.matches(r"^(?:(?:docker\.io/library|gcr\.io|registry\.k8s\.io)(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+)(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") ||
                    (
                      !(size(container.image) in [64, 71]) &&
                      container.image.matches(r"^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$")
                    )
                  )
                )
              )
            ) &&
            ((size(spec.volumes) <= 500 && spec.volumes.all(volume, !has(volume.image))) || !has(spec.volumes)) &&
            !has(spec.ephemeralContainers)) ||
            // Each new image is allowed
            [
              oldObject == null ?
                [] :
                [
                  (
                    has(oldObject.spec.jobTemplate) ? oldObject.spec.jobTemplate.spec.template : oldObject.spec.template
                  ).spec
                ].map(spec,
                [
                  (has(spec.containers) && spec.containers != null ? spec.containers : []) +
                  (has(spec.initContainers) && spec.initContainers != null ? spec.initContainers : []) +
                  (has(spec.ephemeralContainers) && spec.ephemeralContainers != null ? spec.ephemeralContainers : [])
                ].map(containers,
                [has(spec.volumes) && spec.volumes != null ? spec.volumes : []].map(volumes,
                size(containers + volumes) <= 500 ?
                  containers.map(container, has(container.image) ? container.image : "") +
                  volumes.map(volume, has(volume.image), has(volume.image.reference) ? volume.image.reference : "") :
                  [])[0])[0])[0]
            ].map(oldImages,
            [(has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : object.spec.template).spec].map(spec,
            [
              (has(spec.containers) && spec.containers != null ? spec.containers : []) +
              (has(spec.initContainers) && spec.initContainers != null ? spec.initContainers : []) +
              (has(spec.ephemeralContainers) && spec.ephemeralContainers != null ? spec.ephemeralContainers : [])
            ].map(containers,
            [has(spec.volumes) && spec.volumes != null ? spec.volumes : []].map(volumes,
            size(containers + volumes) <= 500 &&
            [
              containers.map(container, has(container.image) ? container.image : "") +
              volumes.map(volume, has(volume.image), has(volume.image.reference) ? volume.image.reference : "")
            ].map(images,
            size(images) <= 150 &&
            images.all(image,
              image in oldImages ||
              (
                size(image) <= 247 &&
                [
                  size(image) <= 128 &&
                  !image.contains("docker.io/") &&
                  image.matches(r"^[a-z0-9]+(?:-+[a-z0-9]+)*(?:[.][a-z0-9]+(?:-+[a-z0-9]+)*)+(?:/[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*)+(?::\w[\w.-]*)?(?:@sha256:[a-f0-9]{64})?$") ?
                    image :
                    image.matches(r"^(?:(?:(?:[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*(?:[.][a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*)*|\[[a-f0-9]*:[a-f0-9:]*\])(?::[0-9]+)?|[a-z0-9]+(?:(?:_|__|-+)[a-z0-9]+)*)/(?:[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*/)*)?[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*(?::\w[\w.-]*)?(?:@|$)") &&
                    (
                      !image.contains("@") ||
                      image.matches("^[^@]+@sha(?:256:[a-f0-9]{64}|384:[a-f0-9]{96}|512:[a-f0-9]{128})$")
                    ) &&
                    (size(image) <= 63 || !image.matches("^(?:sha256:)?[a-f0-9]{64}$")) &&
                    (size(image) <= 128 || !image.matches(r":[\w.-]{129}")) ?
                      // The name with its registry spelt out
                      (
                        image.matches("^(?:localhost|[^/.:A-Z]*[.:A-Z][^/]*)/") ?
                          (
                            image.matches("(?i)^(?:index[.])?docker[.]io/") ?
                              (image.matches("^[^/A-Z]+/[^/]+$") ? "docker.io/library" : "docker.io") :
                              image.find("^[^/]+").lowerAscii()
                          ) +
                          image.find("/.*") :
                          (!image.contains("/") ? "docker.io/library" : "docker.io") + "/" + image
                      ) :
                      ""
                ].all(name,
                name != "" &&
                // images.allow
                (
                  name.find("^[^/]+(?:/[^/:@]+){1}") in [
                    "docker.io/library",
                  ] ||
                  name.find("^[^/]+") in [
                    "gcr.io",
                    "registry.k8s.io",
                  ]
                ))
              )
            ))[0])[0])[0])[0])[0]
          )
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
