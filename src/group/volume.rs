//! How much the members log, and logging for work that is not emulated.

use super::{AdminError, Group, shared::Shared, state::LogWritten};
use crate::{
    log::record::Record,
    model::{cost::LogVolume, units::MIB},
};

impl Group {
    /// Has a member log `bytes` for work that is not emulated. A live group really writes them.
    pub(crate) async fn log_other_work(&self, member: &str, mut bytes: u64) -> Result<(), AdminError> {
        let filled = self.platform().costs().is_none();
        while bytes > 0 {
            let piece = if filled { bytes.min(MIB) } else { bytes };
            bytes -= piece;
            let (forced, name) = {
                let mut state = self.shared().lock();
                let index = state.member_named(member).filter(|&index| state.members[index].is_active());
                let index = index.ok_or(AdminError::NoMember)?;
                (
                    state.append(index, vec![Record::Other { bytes: piece, filled }], None),
                    state.members[index].name.clone(),
                )
            };
            forced.await.map_err(|_| AdminError::Interrupted(name))?;
        }
        Ok(())
    }

    /// The bytes logged since the group was opened: real ones if it is live, and z/OS's if it is simulated.
    pub fn log_bytes_written(&self) -> u64 {
        let LogWritten { bytes, volume } = self.shared().lock().log_written;
        self.shared().reported_bytes(bytes, volume)
    }
}

impl Shared {
    pub fn reported_bytes(&self, real_bytes: u64, volume: LogVolume) -> u64 {
        if self.platform.costs().is_some() { volume.zos_bytes() } else { real_bytes }
    }
}
