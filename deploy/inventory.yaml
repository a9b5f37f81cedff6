# clusterctl's inventory of providers, for a cluster that clusterctl has not seen yet.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providers.clusterctl.cluster.x-k8s.io
  labels: {clusterctl.cluster.x-k8s.io/core: inventory}
spec:
  group: clusterctl.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: Provider, listKind: ProviderList, plural: providers, singular: provider, categories: [cluster-api]}
  versions:
  - name: v1alpha3
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Type, type: string, jsonPath: .type}
    - {name: Provider, type: string, jsonPath: .providerName}
    - {name: Version, type: string, jsonPath: .version}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
# drover's entry. `clusterctl move` wants a core provider of one name on both sides, so it has
# upstream's name, and the release whose API drover serves.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Provider
metadata:
  name: cluster-api
  namespace: drover-system
  labels:
    cluster.x-k8s.io/provider: cluster-api
    clusterctl.cluster.x-k8s.io: ""
    clusterctl.cluster.x-k8s.io/core: inventory
providerName: cluster-api
type: CoreProvider
version: v1.13.0
