//! The usual ways to go wrong, and the remedy for each. Violations with one cause are alike.

use super::results::ViolationKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    GetOutsideSyncpoint,
    RestDelete,
    CommitAfterFailedPut,
    FailedCommitTakenForSuccess,
    CommittedByDisconnect,
    NextGetCommitted,
    GetCommittedFirst,
    OutputNotPersistent,
    PutOutsideSyncpoint,
    BlindRetry,
    RestRetry,
    PutAfterBackOut,
    PutCommittedFirst,
    PutTwice,
    UnknownOutput,
    CheckFailed,
    Signal,
    KeepsFailing,
    NeverConnected,
    NoReopening,
    NoReconnecting,
    NoBackOut,
    LeftUncommitted,
    BackOutLoop,
    Silent,
    NoPause,
}

impl Cause {
    pub fn kind(self) -> ViolationKind {
        match self {
            Self::GetOutsideSyncpoint
            | Self::RestDelete
            | Self::CommitAfterFailedPut
            | Self::FailedCommitTakenForSuccess
            | Self::CommittedByDisconnect
            | Self::NextGetCommitted
            | Self::GetCommittedFirst
            | Self::OutputNotPersistent => ViolationKind::Lost,
            Self::PutOutsideSyncpoint
            | Self::BlindRetry
            | Self::RestRetry
            | Self::PutAfterBackOut
            | Self::PutCommittedFirst
            | Self::PutTwice => ViolationKind::Duplicated,
            Self::UnknownOutput => ViolationKind::Invented,
            Self::CheckFailed => ViolationKind::CheckFailed,
            Self::Signal | Self::KeepsFailing => ViolationKind::Crashed,
            Self::NeverConnected
            | Self::NoReopening
            | Self::NoReconnecting
            | Self::NoBackOut
            | Self::LeftUncommitted
            | Self::BackOutLoop
            | Self::Silent => ViolationKind::Stalled,
            Self::NoPause => ViolationKind::RetryStorm,
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::GetOutsideSyncpoint => {
                "Get the request under syncpoint (MQGMO_SYNCPOINT), put its outputs under syncpoint, and commit them together."
            }
            Self::RestDelete => {
                "A DELETE takes its message for good, even if its answer is lost. Use the MQI or STOMP, which have units \
                 of work. Or browse the request, put its output unless a browse by CorrelId finds that already, and only \
                 then delete the request; the output queue then needs INDXTYPE(CORRELID)."
            }
            Self::CommitAfterFailedPut => {
                "Check the result of every put. If one fails, back out; a commit or an MQDISC would make the get final \
                 with no output."
            }
            Self::FailedCommitTakenForSuccess => {
                "After a commit that gives 2003, which is only a warning, the work is undone. After 2009 or 2549 it may \
                 be. Do not note the request as done: if it comes again, do all of its work again."
            }
            Self::CommittedByDisconnect => {
                "MQDISC commits, and some bindings call it as the program ends, so back out after any error. If the \
                 program cannot read the requests, give it some that it can with --body."
            }
            Self::NextGetCommitted => {
                "A commit covers every get in its unit of work, even one that a callback has yet to handle. Suspend the \
                 consumer from its get until the commit (in Node, set autoCtl to false), or get and commit in one plain loop."
            }
            Self::GetCommittedFirst => {
                "Put every output in the unit of work that got the request, and commit once. Over STOMP, send the ACK \
                 and the SENDs in one transaction."
            }
            Self::OutputNotPersistent => {
                "Put the output as persistent (MQPER_PERSISTENT). The queue's DEFPSIST counts only if the put says nothing. Recovery brings back \
                 only persistent messages."
            }
            Self::PutOutsideSyncpoint => {
                "Put under syncpoint (MQPMO_SYNCPOINT, or in the ACK's transaction), so that the output is undone \
                 whenever the get is."
            }
            Self::BlindRetry => {
                "Do not put again after a failed or unanswered commit. The get and the put stand or fall together, so \
                 go back to the get: the request comes again only if it is needed."
            }
            Self::RestRetry => {
                "A POST that gets no answer may have put its message. Before you post again, browse for it by its \
                 CorrelId, which needs INDXTYPE(CORRELID) on the queue; or have its consumer drop repeats."
            }
            Self::PutAfterBackOut => {
                "A back-out undoes every get in its unit of work, even one that a callback has yet to handle. Suspend the \
                 consumer from its get until the commit or back-out (in Node, set autoCtl to false), or get and commit in \
                 one plain loop."
            }
            Self::PutCommittedFirst => {
                "Put on the connection that got the request, and commit once. Two units of work can fail apart."
            }
            Self::PutTwice => "Put one message on each output queue for each request.",
            Self::UnknownOutput => {
                "Copy the request's MsgId or CorrelId to the output's CorrelId, or keep its token in the body, and put \
                 nothing else on that queue."
            }
            Self::CheckFailed => {
                "A database does not share MQ's unit of work. Commit it first, and key its change on the request's id, \
                 so that a request that comes again changes nothing more."
            }
            Self::Signal => {
                "Check every call's completion code before using what the call returns."
            }
            Self::KeepsFailing => {
                "See its last output. A program must be able to start again after ending at any point."
            }
            Self::NeverConnected => {
                "Try it under `plexq run`. An MQ program may have loaded IBM's own library, by an RPATH or by clearing \
                 the loader's library path. Other clients must take their address from PLEXQ_STOMP or PLEXQ_URL."
            }
            Self::NoReopening => {
                "A handle does not outlive its structure. After 2373 or 2345, back out, close the queue, pause and open it again."
            }
            Self::NoReconnecting => {
                "After 2009, connect again and reopen the queues, or end so that a supervisor can restart the program. \
                 Over STOMP, do not wait for a receipt on a connection that has closed."
            }
            Self::NoBackOut => "After 2003, back out before the next put or get under syncpoint.",
            Self::LeftUncommitted => {
                "End each unit of work with a commit or a back-out. On z/OS, a put or get with neither syncpoint option \
                 is in one. If the program only needs longer, raise --patience."
            }
            Self::BackOutLoop => {
                "Compare the request's BackoutCount with BOTHRESH, and move it to BOQNAME once that is reached. If the \
                 program cannot read the requests, give it some that it can with --body."
            }
            Self::Silent => {
                "After any failure, go back to getting requests, or end. If the program only needs longer, raise --patience."
            }
            Self::NoPause => {
                "Pause before each retry, for longer each time: say from 0.1 s up to a few seconds."
            }
        }
    }
}
