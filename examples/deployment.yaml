# A MachineDeployment to try on the simulated cloud, which stands in for any provider:
#
#   drover apply -f examples/deployment.yaml --cloud simulated
#   KUBERNETES_VERSION=v1.34.1 drover plan -f examples/deployment.yaml
#   IMAGE=broken drover apply -f examples/deployment.yaml
#
# An image with "broken" in its name never gives a Ready Node.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
spec:
  controlPlaneEndpoint:
    host: shop.example.com
    port: 6443
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: web
  annotations:
    drover/canary: 30s # One new machine must stay Ready this long before the rest follow.
    drover/progress-deadline-seconds: "150"
    drover/auto-rollback: "true"
    drover/revision-history-limit: "3"
spec:
  clusterName: shop
  replicas: ${REPLICAS:=6}
  selector: {}
  rollout:
    strategy:
      type: RollingUpdate
      rollingUpdate:
        maxSurge: 2
        maxUnavailable: 0
  template:
    spec:
      clusterName: shop
      version: ${KUBERNETES_VERSION:=v1.33.5}
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: web
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DockerMachineTemplate
        name: web-${IMAGE:=stable}
---
# Editing a template reaches no existing machine, so each image gets a template of its own.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: web-${IMAGE:=stable}
spec:
  template:
    spec:
      customImage: shop/node:${IMAGE:=stable}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: web
spec:
  template:
    spec:
      joinConfiguration: {}
