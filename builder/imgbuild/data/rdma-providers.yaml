# The provider of libibverbs that serves a kernel driver's cards, where its name is not the driver's own.
# The names are those of rdma-core's providers.
bnxt_en: bnxt_re
hfi1: hfi1verbs
i40e: irdma
ice: irdma
mlx4_core: mlx4
mlx5_core: mlx5
qede: qedr
