grants:
  files:
  - /sys/bus/pci/devices/*/driver
