grants:
  files:
  - /sys/bus/pci/devices/*/{current,max}_link_{width,speed}
  - /sys/bus/pci/devices/*/physfn
