//! What is on the queues at a trial's end.

use super::requests::Requests;
use crate::{
    client::{Access, AdminError, Browse, Group},
    faults::repair,
    model::{id::Id, name::QueueName},
};

pub(super) struct Remaining {
    pub queue: QueueName,
    pub request: Option<u32>,
    pub id: Id,
}

/// Every message on every defined queue. The structures must be available.
pub(super) async fn browse_all(
    group: &Group,
    requests: &Requests,
) -> Result<Vec<Remaining>, AdminError> {
    let mut remains = Vec::new();
    let members = group.members();
    for (name, definition) in &group.layout().queues {
        if !group.queue(name).is_ok_and(|status| status.depth > 0) {
            continue;
        }
        repair::allow_gets(group, name, definition).await?;
        let connections = match definition.structure() {
            Some(_) => vec![group.connect_together().map_err(|_| AdminError::NoMember)?],
            None => members
                .iter()
                .filter_map(|member| group.connect_to(&member.name).ok())
                .collect(),
        };
        for mut connection in connections {
            // A private queue may be only another member's.
            let Ok(queue) = connection.open(name, Access::BROWSE).await else {
                continue;
            };
            while let Ok(message) = connection.browse(&queue, Browse::next()).await {
                remains.push(Remaining {
                    queue: name.clone(),
                    request: requests.identify(message.correl_id(), message.body()),
                    id: message.id(),
                });
            }
        }
    }
    Ok(remains)
}
