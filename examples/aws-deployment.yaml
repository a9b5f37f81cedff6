# Three EC2 workers in a MachineDeployment, for a kubeadm cluster that already exists.
#   drover apply --cloud simulated -f examples/aws-deployment.yaml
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
    cluster.x-k8s.io/managed-by: external # Nothing is built for it.
spec:
  region: eu-west-1
  network:
    subnets:
      - id: subnet-0fedcba987654321a
    securityGroupOverrides:
      node: sg-0fedcba9876543210
---
apiVersion: v1
kind: Secret
metadata:
  name: batch-bootstrap
  labels: {cluster.x-k8s.io/cluster-name: lab}
stringData:
  value: |
    ## template: jinja
    #cloud-config
    write_files:
      - path: /run/join.yaml
        permissions: "0600"
        content: |
          apiVersion: kubeadm.k8s.io/v1beta4
          kind: JoinConfiguration
          discovery:
            bootstrapToken:
              apiServerEndpoint: ${API_SERVER_ADDRESS:=lab.example.com:6443}
              token: ${JOIN_TOKEN:=abcdef.0123456789abcdef}
              caCertHashes: ["${CA_HASH:=sha256:0}"]
          nodeRegistration:
            name: "{{ ds.meta_data.local_hostname }}"
            kubeletExtraArgs:
              - name: provider-id
                value: "aws:///{{ v1.availability_zone }}/{{ v1.instance_id }}"
    runcmd:
      - kubeadm join --config /run/join.yaml
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: batch-1
spec:
  template:
    spec:
      instanceType: c6i.xlarge
      iamInstanceProfile: lab-nodes
      rootVolume: {size: 50, type: gp3, encrypted: true}
      instanceMetadataOptions: {httpTokens: required}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: batch
spec:
  clusterName: lab
  replicas: 3
  selector: {}
  template:
    spec:
      clusterName: lab
      version: ${KUBERNETES_VERSION:=v1.33.5}
      bootstrap: {dataSecretName: batch-bootstrap}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: batch-1}
