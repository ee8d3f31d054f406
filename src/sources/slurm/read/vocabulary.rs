//! The headers that Slurm's commands print for fields that sledger does not read.
//!
//! A table with many other names is not Slurm's, though some of its columns may be called the same.

use super::fields::{Field, plain_name};
use crate::sources::slurm::dump::Kind;

const SACCT: &str = "AssocID AveCPU AveCPUFreq AveDiskRead AveDiskWrite AvePages AveRSS AveVMSize BlockID DBIndex \
    Flags GID Layout Licenses MaxDiskReadNode MaxDiskReadTask MaxDiskWriteNode MaxDiskWriteTask MaxPagesNode \
    MaxPagesTask MaxRSSNode MaxRSSTask MaxVMSizeNode MaxVMSizeTask McsLabel MinCPUNode MinCPUTask OriginalSLUID \
    OverSubscribe PlannedCPURAW Priority QOSRAW QOSREQ ReqCPUFreqGov ReqCPUFreqMax ReqCPUFreqMin ReqNodes \
    ReqReservation ReservationId ResvCPURAW SegmentSize SLUID Suspended SystemCPU TRESUsageInMaxNode \
    TRESUsageInMaxTask TRESUsageInMinNode TRESUsageInMinTask TRESUsageOutAve TRESUsageOutMaxNode TRESUsageOutMaxTask \
    TRESUsageOutMinNode TRESUsageOutMinTask TRESUsageOutTot UID UserCPU WCKeyID";

const SQUEUE: &str = "ACCRUE_TIME ACTIVE_SIBLINGS_RAW ALLOC_NODES ALLOC_SID ASSOC_ID BATCH_FLAG BOARDS_PER_NODE \
    BURST_BUFFER_STATE CLUSTER_FEATURES CONTAINER_ID CONTIGUOUS CORE_SPEC CORES_PER_SOCKET CPU_FREQ CPUS_PER_TASK \
    CPUS_PER_TRES CRON_JOB DEADLINE DELAY_BOOT DEPENDENCY DERIVED_EC EXC_NODES EXEC_HOST EXIT_CODE HET_JOB_ID_SET \
    HET_JOB_OFFSET LAST_SCHED_EVAL LICENSES_ALLOC MAX_CPUS MAX_NODES MCSLABEL MEM_PER_TRES MIN_CPUS MIN_MEMORY \
    MIN_TMP_DISK NETWORK NICE NTASKS_PER_BOARD NTASKS_PER_CORE NTASKS_PER_NODE NTASKS_PER_SOCKET ORIGIN_RAW \
    OVER_SUBSCRIBE PACK_JOB_ID_SET PACK_JOB_OFFSET PENDING_TIME PREEMPT_TIME PREFER PRIORITY PROFILE REBOOT REQ_NODES \
    REQ_SWITCH REQUEUE RESIZE_TIME RESV_PORTS S:C:T SCHEDNODES SEGMENT_SIZE SHARED SLUID SOCKETS_PER_BOARD \
    SOCKETS_PER_NODE THREADS_PER_CORE TIME_LEFT TIME_MIN TRES_BIND TRES_FREQ TRES_PER_SOCKET TRES_PER_STEP UID \
    USER_ID VIABLE_SIBLINGS_RAW WAIT4SWITCH";

const SINFO: &str = "ACTIVE_FEATURES ALLOCMEM ALLOCNODES AVAIL COMMENT DEFAULTTIME DISK EXTRA FREE_MEM GROUPS JOB_SIZE \
    MAX_CPUS_PER_NODE NODE_ADDR NODES(A/I) NODES(A/I/O/T) PORT PRIO_JOB_FACTOR PRIO_TIER PRIORITY RESERVATION ROOT \
    SHARE TIMESTAMP TMP_DISK USER VERSION WEIGHT";

const SACCTMGR: &str = "Admin ClusterNodes Comment DefAcct DefQOS Descr Org Duration Event EventRaw FairShare GrpJobsAccrue GrpSubmit \
    GrpTRESMins GrpTRESRunMins GrpWall Lineage LFT MaxJobsAccrue MaxSubmit MaxTRESMins MaxTRESPerNode \
    MaxTRESRunMins MaxWall MinPrioThres Priority QOS QOS_RAW RGT Share StateRaw";

/// Whether the command prints this header.
pub fn is_of(kind: Kind, name: &str) -> bool {
    let name = plain_name(name);
    // Many unlisted headers begin a listed one, as `MaxRSS` begins `MaxRSSNode`.
    let has_longer_name = |header: &str| name.len() > 5 && plain_name(header).starts_with(&name);
    headers(kind).any(|header| plain_name(header) == name || has_longer_name(header))
}

/// Whether it prints a header that begins so: fixed widths cut headers too.
pub fn begins_one_of(kind: Kind, name: &str) -> bool {
    let name = plain_name(name.trim_end_matches('+'));
    headers(kind).any(|header| plain_name(header).starts_with(&name))
}

fn headers(kind: Kind) -> impl Iterator<Item = &'static str> {
    let unread = match kind {
        Kind::Sacct => SACCT,
        Kind::Squeue => SQUEUE,
        Kind::Sacctmgr => SACCTMGR,
        _ => SINFO,
    };
    unread.split_whitespace().chain(Field::spellings(kind))
}

/// The known name that an unknown one misses by one letter.
pub fn meant(kind: Kind, name: &str) -> Option<&'static str> {
    if Field::named(kind, name) != Field::Other || is_of(kind, name) && name.len() > 8 {
        return None;
    }
    let name = plain_name(name);
    let is_near = |known: &&str| {
        known.len() > 4 && strsim::damerau_levenshtein(&name, &plain_name(known)) == 1
    };
    Field::spellings(kind).find(is_near)
}
