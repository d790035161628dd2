//! Leaving out the regions and paths that no finished call has, as after a reset.

use std::sync::Arc;

use crate::region::Snapshot;

impl Snapshot {
    pub(super) fn pruned(mut self) -> Self {
        let mut paths = vec![false; self.paths.len()];
        let mut regions: Vec<_> = self.regions.iter().map(|region| region.is_cut).collect();
        for (path, _) in self.threads.iter().flat_map(|thread| &thread.tallies) {
            paths[*path as usize] = true;
        }
        for (at, path) in self.paths.iter().enumerate().rev() {
            if paths[at] {
                regions[path.region as usize] = true;
                path.parent.inspect(|&parent| paths[parent as usize] = true);
            }
        }

        // Else each ended thread's tallies, which are shared, would be copied.
        if !paths.contains(&false) && !regions.contains(&false) {
            return self;
        }
        let region_ids = keep(&mut self.regions, &regions);
        let path_ids = keep(&mut self.paths, &paths);
        for path in &mut self.paths {
            path.parent = path.parent.map(|parent| path_ids[parent as usize]);
            path.region = region_ids[path.region as usize];
        }
        for thread in &mut self.threads {
            for (path, _) in &mut Arc::make_mut(thread).tallies {
                *path = path_ids[*path as usize];
            }
        }
        self
    }
}

/// Keeps the wanted items, and gives the new index for each old one.
fn keep<T>(items: &mut Vec<T>, is_wanted: &[bool]) -> Vec<u32> {
    let (mut ids, mut kept) = (Vec::with_capacity(items.len()), 0);
    items.retain(|_| {
        let is_wanted = is_wanted[ids.len()];
        ids.push(kept);
        kept += u32::from(is_wanted);
        is_wanted
    });
    ids
}
