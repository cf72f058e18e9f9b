INTEGRATION_TOOLS += promtool=apt:prometheus
