# This plugin reads only what the driver publishes, so it needs no grants.
grants: {}
