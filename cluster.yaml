# Read only when named: kervox enhance IN OUT --cluster cluster.yaml
# docs/clusters.md explains every key. To use another form, put it in place of this one.

type: local
options:
  threads_per_worker: 1
  # n_workers: 4            # By default, one per core.
  # memory_limit: 2 GB

# --- A scheduler that is already running, here with TLS -----------------------------------------
# type: address
# options:
#   address: tls://scheduler.example.org:8786
# tls:
#   ca_file: ca.pem
#   cert: client.pem
#   key: client.key

# --- Machines that you can reach by SSH. The first runs the scheduler ---------------------------
# type: ssh
# options:
#   hosts: [node1, node1, node2]
#   remote_python: /opt/kervox/bin/python
#   worker_options: {n_workers: 8, nthreads: 1}

# --- SLURM, growing and shrinking with the work -------------------------------------------------
# type: slurm
# options:
#   queue: batch
#   cores: 8
#   memory: 8 GB
#   walltime: 02:00:00
# adapt: {maximum: 256}     # Workers. For a fixed size, give n_workers under options.
# timeout: 2 hours          # How long to wait without any worker.

# --- Any other Dask cluster manager, by its class -----------------------------------------------
# type: dask_kubernetes.operator.KubeCluster
# options:
#   name: kervox
#   image: registry.example.org/kervox:latest
#   n_workers: 50

# --- Dask's own settings, with any type ---------------------------------------------------------
# dask:
#   distributed.scheduler.allowed-failures: 5
