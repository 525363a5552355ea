# DeviceTaintRules for the devices in slices/, with each kind of selector that Kubernetes 1.33 and 1.34 have.
apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: old-driver}
spec:
  deviceSelector:
    pool: gpu-a01
    deviceClassName: gpu.nvidia.com
    selectors:
    - cel: {expression: 'device.attributes["gpu.nvidia.com"].driverVersion.isLessThan(semver("580.95.5"))'}
  taint: {key: example.com/driver, value: old, effect: NoSchedule}
---
apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: bad-board}
spec:
  deviceSelector: {driver: gpu.nvidia.com, pool: gpu-a01, device: gpu-2}
  taint: {key: example.com/ecc, effect: NoExecute, timeAdded: "2026-01-02T03:04:05Z"}
---
# One of the NICs has no state, so this expression fails for it.
apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: port-down}
spec:
  deviceSelector:
    driver: dra.net
    selectors:
    - cel: {expression: 'device.attributes["dra.net"].state == "down"'}
  taint: {key: example.com/link, value: down, effect: NoSchedule}
---
apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: repair}
spec:
  deviceSelector: {device: 0000-9a-00-0-0x56c0}
  taint: {key: example.com/repair, effect: NoSchedule}
