grants:
  files:
  - /sys/bus/pci/devices/*/infiniband/*/ports/*/{state,rate}
  - /sys/bus/pci/devices/*/infiniband/*/ports/*/counters/*
  - /sys/bus/pci/devices/*/physfn
  - /sys/class/infiniband/*
