apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: 127.0.0.1
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
failSwapOn: false
localStorageCapacityIsolation: false
resolvConf: ""
volumePluginDir: /run/volume-plugins
clusterDNS: [10.99.0.1]
clusterDomain: cluster.local
# A changed ConfigMap reaches a pod at its next sync, which is otherwise a minute away.
syncFrequency: 3s
