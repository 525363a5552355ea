grants:
  files:
  - /sys/bus/pci/devices/*/ras/{*_err_count,aca_*,gpu_vram_bad_pages}
