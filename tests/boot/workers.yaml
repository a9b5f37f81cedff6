apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: lab
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: lab}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata:
  name: lab
  annotations:
    cluster.x-k8s.io/managed-by: external
spec:
  region: eu-west-1
  network:
    subnets:
      - id: subnet-0fedcba987654321a
    securityGroupOverrides:
      node: sg-0fedcba9876543210
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: workers
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: "{{ ds.meta_data.local_hostname }}"
          kubeletExtraArgs:
            - name: provider-id
              value: "aws:///{{ v1.availability_zone }}/{{ v1.instance_id }}"
      files:
        - path: /etc/greeting
          content: 'it''s "text": #1 on {{ v1.instance_id }}'
      preKubeadmCommands:
        - 'echo "before: $(cat /etc/greeting)"'
        - 'busybox nc -w 3 10.0.2.100 6443 </dev/null && echo "forward: open"'
        # QEMU's gateway would lead to the host's loopback, if the guest's network were not restricted.
        - 'busybox nc -w 3 10.0.2.2 ${API_SERVER_PORT} </dev/null || echo "gateway: closed"'
      postKubeadmCommands:
        - 'echo "after: $(ls /etc/kubernetes/kubelet.conf)"'
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: protected
spec:
  template:
    spec:
      ami: {id: ami-0123456789abcdef0}
      instanceType: c6i.large
      iamInstanceProfile: lab-nodes
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: plain
spec:
  template:
    spec:
      ami: {id: ami-0123456789abcdef0}
      instanceType: c6i.large
      cloudInit: {insecureSkipSecretsManager: true}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: workers
spec:
  clusterName: lab
  replicas: 1
  selector: {}
  template:
    spec:
      clusterName: lab
      version: ${KUBERNETES_VERSION}
      bootstrap:
        configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: workers}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: "${TEMPLATE}"}
