# The test starts its own munged, slurmctld and slurmd, and uses none of the services that these packages bring.
INTEGRATION_TOOLS += munged=apt:munge
INTEGRATION_TOOLS += scontrol=apt:slurm-client
INTEGRATION_TOOLS += sbatch=apt:slurm-client
INTEGRATION_TOOLS += slurmctld=apt:slurmctld
INTEGRATION_TOOLS += slurmd=apt:slurmd
