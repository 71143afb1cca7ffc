# Every pod mounts this, so that `PUT /v1/threshold` reaches them all.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: openset-state
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
