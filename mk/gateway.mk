INTEGRATION_TOOLS += prometheus-alertmanager=apt:prometheus-alertmanager
