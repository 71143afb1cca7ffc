apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, scaling.yaml, state.yaml]
images:
  # Set this to where you pushed the image. The placeholder resolves nowhere, so that no stranger's image is pulled.
  - name: openset
    newName: registry.invalid/openset
    newTag: "1"
