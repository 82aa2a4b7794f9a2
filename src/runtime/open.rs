//! Opening a queue. That takes a write of the catalogue if it makes a permanent one, or a member's page set.

use std::sync::Arc;

use super::{
    calls::{charge, turn},
    catalogue,
    lock::Runtime,
};
use crate::{
    model::{
        change::Change,
        definition::DefinitionType,
        index::{HandleIndex, SessionIndex},
        layout::LayoutError,
        name::{MemberName, QueueName},
        reason::Reason,
        work::Work,
    },
    qmgr::{
        Access, AdminError,
        calls::{
            connect,
            dynamic::{self, Planned},
            open::{self, Opening},
            pause::Needs,
            resolve::Address,
        },
        operations::{definitions, page_sets},
    },
};

pub(crate) async fn open(
    runtime: &Arc<Runtime>,
    session: SessionIndex,
    address: Address<'_>,
    access: Access,
) -> Result<HandleIndex, Reason> {
    loop {
        let mut work = Work::default();
        let opening = turn(runtime, Needs::Queue(address.queue), |state, _| {
            open::open(state, session, address, access, &mut work)
        });
        let opening = opening.await;
        charge(runtime, &work);
        match opening? {
            Opening::Opened(handle) => return Ok(handle),
            Opening::NeedsPageSet(member) => {
                Box::pin(add_page_set(runtime, session, member)).await?
            }
        }
    }
}

async fn add_page_set(
    runtime: &Arc<Runtime>,
    session: SessionIndex,
    member: MemberName,
) -> Result<(), Reason> {
    let edit = move |state: &mut _, catalogue: &mut _| page_sets::add(state, catalogue, &member);
    let outcome = catalogue::edit(runtime, Vec::new(), edit).await;
    outcome.map_err(|error| reason_for(runtime, session, &error))
}

pub(crate) async fn open_dynamic(
    runtime: &Arc<Runtime>,
    session: SessionIndex,
    model: &str,
    name: &str,
    access: Access,
) -> Result<HandleIndex, Reason> {
    runtime.platform().catch_up().await;
    let planned = dynamic::plan(&mut runtime.lock(), session, model, name)?;
    if planned.definition.deftype == DefinitionType::Temporary {
        let mut work = Work::default();
        let opened =
            dynamic::open_temporary(&mut runtime.lock(), session, &planned, access, &mut work);
        charge(runtime, &work);
        return opened;
    }
    let name = planned.name.clone();
    let defined = define(runtime, planned).await;
    defined.map_err(|error| reason_for(runtime, session, &error))?;
    let address = Address {
        queue: &name,
        manager: "",
    };
    let opened = open(runtime, session, address, access).await;
    if opened.is_err() {
        // Nobody has learnt its name. If this fails too, it stays for an operator.
        let _ = delete(runtime, session, name, false).await;
    }
    opened
}

async fn define(runtime: &Arc<Runtime>, planned: Planned) -> Result<(), AdminError> {
    let Planned { name, definition } = planned;
    let editing = catalogue::edit(runtime, vec![name.clone()], move |state, catalogue| {
        if catalogue.layout.kind_of(&name).is_some() {
            return Err(AdminError::Exists {
                kind: "queue",
                name: name.to_string(),
            });
        }
        definitions::change(state, catalogue, vec![Change::Queue(name, definition)])
    });
    editing.await
}

/// A permanent dynamic queue, which its application has closed.
pub(crate) async fn delete(
    runtime: &Arc<Runtime>,
    session: SessionIndex,
    name: QueueName,
    purge: bool,
) -> Result<(), Reason> {
    let editing = catalogue::edit(runtime, vec![name.clone()], move |state, catalogue| {
        definitions::change(state, catalogue, vec![Change::DeleteQueue { name, purge }])
    });
    let outcome = editing.await;
    outcome.map_err(|error| reason_for(runtime, session, &error))
}

fn reason_for(runtime: &Arc<Runtime>, session: SessionIndex, error: &AdminError) -> Reason {
    if let Err(broken) = connect::is_quiescing(&runtime.lock(), session) {
        return broken;
    }
    match error {
        AdminError::Exists { .. } => Reason::ObjectAlreadyExists,
        AdminError::InUse(_) => Reason::ObjectInUse,
        AdminError::NotEmpty(_) => Reason::QueueNotEmpty,
        AdminError::Failed(_) => Reason::StructureFailed,
        AdminError::Unknown { .. } => Reason::QueueDeleted,
        AdminError::Definition(LayoutError::Attribute { .. }) => Reason::StructureError,
        AdminError::Definition(_) => Reason::StorageMediumFull,
        _ => Reason::ResourceProblem,
    }
}
