apiVersion: v1
kind: Service
metadata:
  name: openset
  labels:
    app.kubernetes.io/name: openset
spec:
  selector:
    app.kubernetes.io/name: openset
  ports:
    - name: http
      port: 8000
      targetPort: http
