# To try real devices: kubectl get resourceslices -o yaml > slices.yaml
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-1-gpus}
spec:
  driver: gpu.example.com
  nodeName: node-1
  pool: {name: node-1, generation: 1, resourceSliceCount: 1}
  devices:
  - name: gpu-0
    attributes:
      resource.kubernetes.io/pciBusID: {string: "0000:18:00.0"}
  - name: gpu-1
    attributes:
      resource.kubernetes.io/pciBusID: {string: "0000:2a:00.0"}
  - name: gpu-2
    attributes:
      resource.kubernetes.io/pciBusID: {string: "0000:9a:00.0"}
