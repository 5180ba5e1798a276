# Needs the secrets keepsight-tls, keepsight-tokens and keepsight-store: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, scaling.yaml, store.yaml]
images:
  - name: keepsight
    newName: registry.example.com/keepsight # where you pushed the image
    newTag: 0.2.0
