config:
  # How long a driver's counts stand once its devices are gone, as they are while a kubelet restarts.
  holdSeconds: 300
