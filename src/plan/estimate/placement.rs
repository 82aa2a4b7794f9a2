//! Which facility holds each structure, by the engine's rules: the admin structure, each other in order of name, and
//! then the second copies, each in the first facility of its list that has room.

use std::collections::BTreeMap;

use crate::{
    model::{
        definition::Duplex,
        layout::Layout,
        name::{FacilityName, StructureName},
        space::admin_bytes,
    },
    scenario::plan::Plan,
};

#[derive(Clone)]
pub(in crate::plan) struct Placement<'a> {
    layout: &'a Layout,
    pub admin_bytes: u64,
    /// Of the facilities that are up.
    free: BTreeMap<&'a FacilityName, u64>,
    pub admin: Option<&'a FacilityName>,
    /// Where each structure's copies are.
    pub copies: BTreeMap<&'a StructureName, Vec<&'a FacilityName>>,
}

impl<'a> Placement<'a> {
    pub fn of(Plan { layout, group, .. }: &'a Plan) -> Self {
        let mut placement = Self {
            layout,
            admin_bytes: layout.admin.size.unwrap_or(admin_bytes(group.members.len())),
            free: layout.facilities.iter().map(|(name, one)| (name, one.memory.unwrap_or(u64::MAX))).collect(),
            admin: None,
            copies: layout.structures.keys().map(|name| (name, Vec::new())).collect(),
        };
        placement.allocate();
        placement
    }

    /// Once what was there has gone wherever it can.
    pub fn without(&self, lost: &FacilityName) -> Self {
        let mut placement = self.clone();
        placement.free.remove(lost);
        placement.admin.take_if(|facility| *facility == lost);
        placement.copies.values_mut().for_each(|copies| copies.retain(|&facility| facility != lost));
        placement.allocate();
        placement
    }

    /// The structures that no facility takes.
    pub fn homeless(&self) -> Vec<String> {
        let others = self.copies.iter().filter(|(_, copies)| copies.is_empty()).map(|(name, _)| name.to_string());
        self.admin.is_none().then(|| "CSQ_ADMIN".to_owned()).into_iter().chain(others).collect()
    }

    /// Those, and the second copies that none takes.
    pub fn misfits(&self) -> Vec<String> {
        let is_single = |name| self.copies[name].len() == 1 && self.layout.structures[name].duplex == Duplex::Enabled;
        let single = self.copies.keys().filter(|&&name| is_single(name));
        self.homeless().into_iter().chain(single.map(|name| format!("the second copy of {name}"))).collect()
    }

    fn allocate(&mut self) {
        let (layout, free) = (self.layout, &mut self.free);
        let mut take = |preflist: &'a [FacilityName], bytes: u64, taken: &[&FacilityName]| {
            let mut choices = preflist.iter().chain(layout.facilities.keys().filter(|_| preflist.is_empty()));
            let home = choices.find(|name| !taken.contains(name) && free.get(name) >= Some(&bytes))?;
            *free.get_mut(home)? -= bytes;
            Some(home)
        };
        self.admin = self.admin.or_else(|| take(&layout.admin.preflist, self.admin_bytes, &[]));
        for present in [0, 1] {
            for (structure, copies) in layout.structures.values().zip(self.copies.values_mut()) {
                if copies.len() == present && (present == 0 || structure.duplex == Duplex::Enabled) {
                    copies.extend(take(&structure.preflist, structure.starting_size(), copies));
                }
            }
        }
    }
}
