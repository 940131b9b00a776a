#!/bin/bash
# One observation: sbatch --nodelist=HOSTS array.sbatch [--set KEY=VALUE]...
#SBATCH --job-name=array
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=24
#SBATCH --mem=8G
#SBATCH --time=8:00:00
# A minute or two before the limit, the ranks are told to finish their files.
#SBATCH --signal=USR1@120

srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  bifrost run array.yaml --set "folder=/data/visibilities/$SLURM_JOB_ID" "$@"
