INTEGRATION_TOOLS += dash=apt:dash
INTEGRATION_TOOLS += busybox=apt:busybox
