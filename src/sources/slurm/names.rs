//! The fields that sledger reads, what each of Slurm's commands calls them, and which of them `collect` asks for.
//!
//! `docs/architecture.md` has the steps for keeping another field of sacct.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Field {
    // What a job is.
    JobId, JobIdRaw, ArrayJobId, ArrayTaskId, HetJobId, HetJobOffset, Cluster, Name, User, Group, Account, Partition,
    Qos, Reservation, Constraints, WcKey, WorkDir, Comment, AdminComment,
    // When it ran, and how it ended.
    State, Submit, Eligible, Planned, Start, End, Elapsed, ElapsedRaw, TimeLimit, TimeLimitRaw, Reason, ExitCode,
    DerivedExitCode, FailedNode, Restarts,
    // What it held.
    Nodes, Cpus, RequestedCpus, Tasks, NodeList, NodeListOrReason, Tres, RequestedTres, TresPerJob, TresPerNode,
    TresPerTask, AllocatedGres, RequestedGres, RequestedMemory, Exclusive,
    // What it used.
    TotalCpu, CpuTime, CpuTimeRaw, MaxRss, UsageTotal, UsageMean, UsageMax, Energy, EnergyRaw,
    // Nodes and partitions.
    Hostname, NodeState, CpuStates, CpusAllocated, EffectiveCpus, ReservedCores, ReservedCpuList, Sockets, Cores,
    Threads, Layout, Load, Memory, ReservedMemory, Features, Gres, GresUsed, ConfiguredTres, OverSubscribe,
    PreemptMode, IsDefault, ReasonTime,
    // sacctmgr's lists.
    RecordId, ParentId, ParentName, EventState, Flags, UnusedWall,
    /// It can hold secrets, so it is never kept, and no cell of a table that has it is quoted in a message.
    SubmitLine,
    /// Free text that is not kept.
    OtherText,
    /// Anything else. This must stay last.
    Other,
}

use Field::*;

impl Field {
    /// Whether the value is one number, with or without a unit.
    pub fn is_number(self) -> bool {
        matches!(
            self,
            Nodes
                | Cpus
                | RequestedCpus
                | Tasks
                | Sockets
                | Cores
                | Threads
                | Memory
                | ElapsedRaw
                | CpuTimeRaw
                | EnergyRaw
                | Energy
                | MaxRss
                | RequestedMemory
                | Load
                | ArrayJobId
                | Restarts
                | RecordId
                | ParentId
        )
    }

    /// Whether people choose the value, so that it may hold separators and line breaks.
    pub fn is_free_text(self) -> bool {
        matches!(
            self,
            Name | WorkDir
                | Constraints
                | Comment
                | AdminComment
                | SubmitLine
                | OtherText
                | Reason
                | NodeListOrReason
        )
    }

    /// Whether a cut value would be a wrong one, and not just a shorter name.
    pub fn is_amount(self) -> bool {
        let is_word = matches!(
            self,
            JobId
                | JobIdRaw
                | State
                | NodeState
                | EventState
                | Qos
                | Group
                | Reservation
                | WcKey
                | Flags
                | Hostname
                | ExitCode
                | DerivedExitCode
                | OverSubscribe
                | Exclusive
                | PreemptMode
                | Layout
                | Other
        );
        !is_word && !self.is_free_text()
    }
}

/// For each field its spellings, joined by spaces. Messages use the first.
pub type Names = &'static [(Field, &'static str)];

/// Free text comes last.
pub const COLLECTED_SACCT: &str = "JobID JobIDRaw Cluster User UID Group Account Partition QOS State ExitCode \
    DerivedExitCode FailedNode Restarts Submit Eligible Start End ElapsedRaw Suspended TimelimitRaw NNodes AllocCPUS \
    NTasks NodeList ReqMem ReqTRES AllocTRES AllocGRES Exclusive TotalCPU MaxRSS TRESUsageInTot ConsumedEnergyRaw \
    Reason Reservation Constraints WCKey Comment AdminComment WorkDir JobName";

pub const COLLECTED_SQUEUE: &str = "JobArrayID JobID HetJobID HetJobOffset UserName Account Partition QOS State \
    SubmitTime EligibleTime StartTime TimeUsed TimeLimit NumNodes NumCPUs NumTasks NodeList tres-alloc tres-per-job \
    tres-per-node tres-per-task Reservation Feature WCKey Comment Reason WorkDir Name";

pub const COLLECTED_SINFO: &str = "NodeList NodeHost Partition StateComplete Sockets Cores Threads CPUsState CPUsLoad \
    Memory AllocMem FreeMem Features Gres GresUsed TimeStamp Reason";

/// Names in tables match in any case, and with or without `_`, `-` and spaces.
pub const SACCT: Names = &[
    (JobId, "JobID"),
    (JobIdRaw, "JobIDRaw"),
    (Cluster, "Cluster"),
    (Name, "JobName"),
    (User, "User"),
    (Group, "Group"),
    (Account, "Account"),
    (Partition, "Partition"),
    (Qos, "QOS"),
    (Reservation, "Reservation"),
    (Constraints, "Constraints"),
    (WcKey, "WCKey"),
    (WorkDir, "WorkDir"),
    (Comment, "Comment"),
    (AdminComment, "AdminComment"),
    (State, "State"),
    (Submit, "Submit"),
    (Eligible, "Eligible"),
    (Planned, "Planned Reserved"),
    (Start, "Start"),
    (End, "End"),
    (Elapsed, "Elapsed"),
    (ElapsedRaw, "ElapsedRaw"),
    (TimeLimit, "Timelimit"),
    (TimeLimitRaw, "TimelimitRaw"),
    (Reason, "Reason"),
    (ExitCode, "ExitCode"),
    (DerivedExitCode, "DerivedExitCode"),
    (FailedNode, "FailedNode"),
    (Restarts, "Restarts"),
    (Nodes, "NNodes AllocNodes"),
    (Cpus, "AllocCPUS NCPUS"),
    (RequestedCpus, "ReqCPUS"),
    (Tasks, "NTasks"),
    (NodeList, "NodeList"),
    (Tres, "AllocTRES"),
    (RequestedTres, "ReqTRES"),
    (AllocatedGres, "AllocGRES"),
    (RequestedGres, "ReqGRES"),
    (RequestedMemory, "ReqMem"),
    (Exclusive, "Exclusive"),
    (TotalCpu, "TotalCPU"),
    (CpuTime, "CPUTime"),
    (CpuTimeRaw, "CPUTimeRAW"),
    (MaxRss, "MaxRSS"),
    (UsageTotal, "TRESUsageInTot"),
    (UsageMean, "TRESUsageInAve"),
    (UsageMax, "TRESUsageInMax"),
    (Energy, "ConsumedEnergy"),
    (EnergyRaw, "ConsumedEnergyRaw"),
    (SubmitLine, "SubmitLine"),
    (
        OtherText,
        "SystemComment Extra Container StdIn StdOut StdErr",
    ),
];

/// Header names, `-O` names, and `%` codes, whose case counts.
pub const SQUEUE: Names = &[
    (JobId, "JobID JobArrayID StepID %i %A"),
    (ArrayJobId, "ArrayJobID %F"),
    (ArrayTaskId, "ArrayTaskID %K"),
    (Cluster, "Cluster"),
    (Name, "Name %j"),
    (User, "User UserName %u"),
    (Group, "Group GroupName %g"),
    (Account, "Account %a"),
    (Partition, "Partition %P"),
    (Qos, "QOS %q"),
    (Reservation, "Reservation %v"),
    (Constraints, "Features Feature %f"),
    (WcKey, "WCKey %w"),
    (WorkDir, "WorkDir %Z"),
    (Comment, "Comment %k"),
    (State, "State ST StateCompact %T %t"),
    (Submit, "SubmitTime %V"),
    (Eligible, "EligibleTime"),
    (Start, "StartTime %S"),
    (End, "EndTime %e"),
    (Elapsed, "Time TimeUsed %M"),
    (TimeLimit, "TimeLimit TimeLimi %l"),
    (Reason, "Reason %r"),
    (Restarts, "RestartCount RestartCnt"),
    (Nodes, "Nodes NumNodes %D"),
    (Cpus, "CPUs NumCPUs %C"),
    (Tasks, "Tasks NumTasks"),
    (NodeList, "NodeList %N"),
    (NodeListOrReason, "NodeList(Reason) ReasonList %R"),
    (Tres, "tres-alloc"),
    (TresPerJob, "tres-per-job"),
    (TresPerNode, "tres-per-node Gres %b"),
    (TresPerTask, "tres-per-task"),
    (Exclusive, "Exclusive"),
    (
        OtherText,
        "Command AdminComment SystemComment StdIn StdOut StdErr %o",
    ),
];

pub const SINFO: Names = &[
    (NodeList, "NodeList %N"),
    (Hostname, "Hostnames NodeHost %n"),
    (Cluster, "Cluster %V"),
    (Partition, "Partition PartitionName %P %R"),
    (
        NodeState,
        "State StateComplete StateLong StateCompact %T %t",
    ),
    (Nodes, "Nodes %D"),
    (Cpus, "CPUs %c"),
    (CpuStates, "CPUs(A/I/O/T) CPUsState %C"),
    (Sockets, "Sockets %X"),
    (Cores, "Cores %Y"),
    (Threads, "Threads %Z"),
    (Layout, "S:C:T SocketCoreThread %z"),
    (Load, "CPULoad CPUsLoad %O"),
    (Memory, "Memory %m"),
    (Features, "Features AvailFeatures AvailFe %f"),
    (Gres, "Gres %G"),
    (GresUsed, "GresUsed"),
    (TimeLimit, "TimeLimit Time %l"),
    (OverSubscribe, "OverSubscribe OverSubs %h"),
    (PreemptMode, "PreemptMode %M"),
    (Reason, "Reason %E"),
    (ReasonTime, "TimeStamp %H"),
];

pub const SACCTMGR: Names = &[
    (Cluster, "Cluster"),
    (RecordId, "ID"),
    (ParentId, "ParentID ParID"),
    (ParentName, "ParentName ParName"),
    (Account, "Account"),
    (User, "User"),
    (Partition, "Partition"),
    (Name, "Name"),
    (NodeList, "NodeName"),
    (Start, "TimeStart Start"),
    (End, "TimeEnd End"),
    (EventState, "State"),
    (Reason, "Reason"),
    (Tres, "TRES"),
    (Flags, "Flags"),
    (UnusedWall, "UnusedWall"),
];

/// Keys of `scontrol show job`. Keys match in any case, and of two for one field the first counts.
pub const SCONTROL_JOB: Names = &[
    (JobId, "JobId"),
    (ArrayJobId, "ArrayJobId"),
    (ArrayTaskId, "ArrayTaskId"),
    (HetJobId, "HetJobId"),
    (HetJobOffset, "HetJobOffset"),
    (Name, "JobName"),
    (User, "UserId"),
    (Group, "GroupId"),
    (Account, "Account"),
    (Partition, "Partition"),
    (Qos, "QOS"),
    (Reservation, "Reservation"),
    (Constraints, "Features"),
    (WcKey, "WCKey"),
    (WorkDir, "WorkDir"),
    (Comment, "Comment"),
    (State, "JobState"),
    (Submit, "SubmitTime"),
    (Eligible, "EligibleTime"),
    (Start, "StartTime"),
    (End, "EndTime"),
    (Elapsed, "RunTime"),
    (TimeLimit, "TimeLimit"),
    (Reason, "Reason"),
    (ExitCode, "ExitCode"),
    (DerivedExitCode, "DerivedExitCode"),
    (FailedNode, "FailedNode"),
    (Restarts, "Restarts"),
    (Nodes, "NumNodes"),
    (Cpus, "NumCPUs"),
    (Tasks, "NumTasks"),
    (NodeList, "NodeList"),
    (Tres, "AllocTRES TRES"),
    (RequestedTres, "ReqTRES"),
    (TresPerJob, "TresPerJob"),
    (TresPerNode, "TresPerNode Gres"),
    (TresPerTask, "TresPerTask"),
    (AllocatedGres, "JOB_GRES"),
    (Exclusive, "Exclusive"),
    (OverSubscribe, "OverSubscribe"),
];

/// Keys of the log that `jobcomp/filetxt` writes.
pub const JOBCOMP: Names = &[
    (JobId, "JobId"),
    (ArrayJobId, "ArrayJobId"),
    (ArrayTaskId, "ArrayTaskId"),
    (HetJobId, "HetJobId"),
    (HetJobOffset, "HetJobOffset"),
    (Cluster, "Cluster"),
    (Name, "Name"),
    (User, "UserId"),
    (Group, "GroupId"),
    (Account, "Account"),
    (Partition, "Partition"),
    (Qos, "QOS"),
    (Reservation, "ReservationName"),
    (WcKey, "WcKey"),
    (WorkDir, "WorkDir"),
    (State, "JobState"),
    (Submit, "SubmitTime"),
    (Eligible, "EligibleTime"),
    (Start, "StartTime"),
    (End, "EndTime"),
    (TimeLimitRaw, "TimeLimit"),
    (ExitCode, "ExitCode"),
    (DerivedExitCode, "DerivedExitCode"),
    (Nodes, "NodeCnt"),
    (Cpus, "ProcCnt"),
    (NodeList, "NodeList"),
    (RequestedTres, "Tres"),
    (RequestedGres, "Gres"),
];

/// Keys of `scontrol show node` and of slurm.conf.
pub const NODE_KEYS: Names = &[
    (NodeList, "NodeName"),
    (Hostname, "NodeHostName"),
    (Cpus, "CPUTot CPUs"),
    (CpusAllocated, "CPUAlloc"),
    (EffectiveCpus, "CPUEfctv"),
    (ReservedCores, "CoreSpecCount"),
    (ReservedCpuList, "CpuSpecList"),
    (Load, "CPULoad"),
    (Sockets, "Sockets"),
    (Cores, "CoresPerSocket"),
    (Threads, "ThreadsPerCore"),
    (Memory, "RealMemory"),
    (ReservedMemory, "MemSpecLimit"),
    (Features, "AvailableFeatures Features"),
    (Gres, "Gres"),
    (GresUsed, "GresUsed"),
    (ConfiguredTres, "CfgTRES"),
    (Tres, "AllocTRES"),
    (Partition, "Partitions"),
    (NodeState, "State"),
    (Reason, "Reason"),
];

/// Keys of `scontrol show partition` and of slurm.conf.
pub const PARTITION_KEYS: Names = &[
    (NodeList, "Nodes"),
    (TimeLimit, "MaxTime"),
    (IsDefault, "Default"),
    (OverSubscribe, "OverSubscribe"),
    (Exclusive, "Exclusive"),
    (PreemptMode, "PreemptMode"),
];

/// The schema of `--json` changes with each release, so these list every place where a field has been.
pub const SACCT_JSON: Names = &[
    (JobIdRaw, "/job_id"),
    (Cluster, "/cluster"),
    (Name, "/name"),
    (User, "/user"),
    (Group, "/group"),
    (Account, "/account"),
    (Partition, "/partition"),
    (Qos, "/qos"),
    (Reservation, "/reservation/name"),
    (Constraints, "/constraints"),
    (WcKey, "/wckey/wckey"),
    (WorkDir, "/working_directory"),
    (Comment, "/comment/job"),
    (AdminComment, "/comment/administrator"),
    (Submit, "/time/submission"),
    (Eligible, "/time/eligible"),
    (Start, "/time/start"),
    (End, "/time/end"),
    (ElapsedRaw, "/time/elapsed"),
    (TimeLimitRaw, "/time/limit"),
    (Reason, "/state/reason"),
    (FailedNode, "/failed_node"),
    (Restarts, "/restart_cnt"),
    (NodeList, "/nodes"),
    (Exclusive, "/exclusive"),
];

pub const STEP_JSON: Names = &[
    (State, "/state"),
    (Start, "/time/start"),
    (Tasks, "/tasks/count"),
];

pub const SQUEUE_JSON: Names = &[
    (JobId, "/job_id"),
    (ArrayJobId, "/array_job_id"),
    (ArrayTaskId, "/array_task_string /array_task_id"),
    (HetJobId, "/het_job_id"),
    (HetJobOffset, "/het_job_offset"),
    (Cluster, "/cluster"),
    (Name, "/name"),
    (User, "/user_name"),
    (Group, "/group_name"),
    (Account, "/account"),
    (Partition, "/partition"),
    (Qos, "/qos"),
    (Reservation, "/resv_name"),
    (Constraints, "/features"),
    (WcKey, "/wckey"),
    (WorkDir, "/current_working_directory"),
    (Comment, "/comment"),
    (Submit, "/submit_time"),
    (Eligible, "/eligible_time"),
    (Start, "/start_time"),
    (End, "/end_time"),
    (TimeLimitRaw, "/time_limit"),
    (Reason, "/state_reason"),
    (FailedNode, "/failed_node"),
    (Restarts, "/restart_cnt"),
    (Nodes, "/node_count"),
    (Cpus, "/cpus"),
    (Tasks, "/tasks"),
    (NodeList, "/nodes"),
    (Tres, "/tres_alloc_str"),
    (RequestedTres, "/tres_req_str"),
    (TresPerJob, "/tres_per_job"),
    (TresPerNode, "/tres_per_node"),
    (TresPerTask, "/tres_per_task"),
    (Exclusive, "/exclusive"),
];

/// A node of `scontrol --json` and early `sinfo --json`, or a group of nodes of the later one.
pub const NODE_JSON: Names = &[
    (NodeList, "/name"),
    (Hostname, "/hostname"),
    (Cpus, "/cpus/maximum /cpus"),
    (CpusAllocated, "/alloc_cpus"),
    (EffectiveCpus, "/effective_cpus"),
    (Sockets, "/sockets/maximum /sockets"),
    (Cores, "/cores/maximum /cores"),
    (Threads, "/threads/maximum /threads"),
    (Memory, "/real_memory /memory/minimum"),
    (ReservedMemory, "/specialized_memory"),
    (Features, "/features/total /features"),
    (ConfiguredTres, "/tres"),
    (Partition, "/partitions /partition/name"),
    (Reason, "/reason/description /reason"),
    (ReasonTime, "/reason_changed_at /reason/time"),
];

pub const PARTITION_JSON: Names = &[
    (TimeLimit, "/maximums/time /max_time_limit"),
    (NodeList, "/nodes/configured /nodes"),
    (Exclusive, "/partition/exclusive"),
];
