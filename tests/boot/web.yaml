apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: localhost/busybox:test
          command: [/bin/busybox, httpd, -f, -p, "8080"]
          readinessProbe:
            httpGet: {path: /bin/busybox, port: 8080}
            periodSeconds: 3
            timeoutSeconds: 10
