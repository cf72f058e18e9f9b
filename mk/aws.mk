INTEGRATION_TOOLS += moto_server=conda:moto=5.1.22,flask,flask-cors,jsonpath-ng
