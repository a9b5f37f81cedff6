about: Where the workers of a cluster on AWS go. drover reads it, and builds none of it.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
columns:
  Region: .spec.region
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: object open | The fields that workers need. Others are kept for the cluster's own provider.
    region: string pattern=^[a-z0-9-]*$ | The AWS region.
    identityRef: AWSIdentityReference | How to call AWS; with drover's own credentials when absent.
    sshKeyName: string | The key pair of workers that name none.
    additionalTags: AWSTags | Tags for all workers.
    imageLookupFormat: string | The image name pattern of workers that give none.
    imageLookupOrg: string | The image owner of workers that give none.
    imageLookupBaseOS: string | The base operating system of workers that give none.
    network:
      .: object open | The network that exists.
      vpc:
        .: object open | The VPC.
        id: string | Its ID. Subnets found by filter are preferred if they are in it.
      subnets:
        .: list of object open | Its subnets.
        id: string | The subnet's ID, unless resourceID has that.
        resourceID: string | The subnet's ID, where id is only a name.
        availabilityZone: string | Its zone; asked of AWS when absent.
        isPublic: bool | Whether it routes to an internet gateway.
        isIpv6: bool | Whether it has IPv6 addresses.
        zoneType: enum=availability-zone,local-zone,wavelength-zone | Only the first is used unasked.
        tags: map of string | Its tags.
      securityGroupOverrides: >-
        map of string | Security group IDs by role. Workers get those of node and lb.
  status:
    .: object open | What the cluster's provider reports.
    ready: bool | Whether the network is ready.
