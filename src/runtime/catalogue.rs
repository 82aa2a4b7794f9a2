//! Editing the catalogue. One atomic write commits each edit.

use std::sync::Arc;

use super::lock::Runtime;
use crate::{
    log::{
        amendment::Amendment, catalogue::Catalogue, document::WriteFailure, error::StorageError,
    },
    model::name::QueueName,
    qmgr::{AdminError, State, operations::definitions},
};

/// Lets `edit` check the state and alter an excerpt of the catalogue, which has the queues and aliases of these names.
/// Then makes the difference durable, and has the group adopt it. It finishes even if its caller goes.
pub(crate) async fn edit<T: Send + 'static>(
    runtime: &Arc<Runtime>,
    names: Vec<QueueName>,
    edit: impl FnOnce(&mut State, &mut Catalogue) -> Result<T, AdminError> + Send + 'static,
) -> Result<T, AdminError> {
    let own = Arc::clone(runtime);
    runtime
        .platform()
        .finish(async move { edit_in_task(&own, names, edit).await })
        .await
}

/// As [`edit`], for a task that nobody cancels.
pub(super) async fn edit_in_task<T: Send + 'static>(
    runtime: &Arc<Runtime>,
    names: Vec<QueueName>,
    edit: impl FnOnce(&mut State, &mut Catalogue) -> Result<T, AdminError> + Send + 'static,
) -> Result<T, AdminError> {
    let _turn = runtime.catalogue_turn().await;
    let _guard = runtime.halt_on_panic();
    let own = Arc::clone(runtime);
    let written = runtime
        .platform()
        .blocking(move || write_amendment(&own, &names, edit))
        .await;

    let mut state = runtime.lock();
    definitions::thaw(&mut state);
    let (output, amendment) = written?;
    match amendment {
        Ok(amendment) => {
            definitions::adopt(&mut state, &amendment);
            Ok(output)
        }
        Err(WriteFailure::Unchanged(error)) => Err(error.into()),
        Err(WriteFailure::Unknown(error)) => {
            definitions::halt_for_unknown_catalogue(&mut state, &error);
            Err(error.into())
        }
    }
}

/// Blocks, mostly without the lock.
fn write_amendment<T>(
    runtime: &Arc<Runtime>,
    names: &[QueueName],
    edit: impl FnOnce(&mut State, &mut Catalogue) -> Result<T, AdminError>,
) -> Result<(T, Result<Amendment, WriteFailure>), AdminError> {
    let current = Arc::clone(runtime.lock().objects().catalogue());
    let before = current.excerpt(names);
    let mut edited = before.clone();

    let mut state = runtime.lock();
    if !state.is_running() {
        return Err(StorageError::Stopped.into());
    }
    let output = edit(&mut state, &mut edited)?;
    let positions = definitions::log_positions(&state);
    let store = state.store();
    drop(state);

    store.match_key(&mut edited)?;
    edited.match_layout(positions.next);
    edited.raise_floor(positions.oldest_unapplied);
    let mut amendment = before.amendment_to(&edited);
    runtime.lock().objects().check_limits_after(&amendment)?;
    let written = store.amend_catalogue(&current, &mut amendment);
    Ok((output, written.map(|()| amendment)))
}
