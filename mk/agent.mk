INTEGRATION_TOOLS += dash=apt:dash
INTEGRATION_TOOLS += busybox=apt:busybox
INTEGRATION_TOOLS += ps=apt:procps
