//! The fields that `collect` asks for.

pub const COLLECTED_SQUEUE: &str = "JobArrayID JobID HetJobID HetJobOffset UserName Account Partition QOS State SubmitTime \
                            StartTime TimeUsed TimeLimit NumNodes NumCPUs NodeList tres-alloc Reason WorkDir Name";
pub const COLLECTED_SINFO: &str = "NodeList NodeHost Partition StateComplete Sockets Cores Threads CPUsState CPUsLoad Memory \
                           AllocMem FreeMem Features Gres GresUsed TimeStamp Reason";
/// Free text comes last.
pub const COLLECTED_SACCT: &str = "JobID JobIDRaw Cluster User UID Account Partition QOS State ExitCode Submit Eligible \
    Start End ElapsedRaw Suspended TimelimitRaw NNodes AllocCPUS NTasks NodeList ReqMem ReqTRES AllocTRES TotalCPU \
    MaxRSS TRESUsageInTot ConsumedEnergyRaw WorkDir JobName";
