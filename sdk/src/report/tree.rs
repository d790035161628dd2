//! The call tree as it is shown, from the call paths as they were recorded.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::region::{PathKind, Snapshot, Tally};

#[derive(Clone, Default)]
pub(super) struct Tree {
    /// A parent comes before its children.
    pub nodes: Vec<TreeNode>,
    pub roots: Vec<usize>,
}

#[derive(Clone, Default)]
pub(super) struct TreeNode {
    pub region: usize,
    pub parent: Option<usize>,
    pub depth: usize,
    /// Its region is also further up, where its total is.
    pub is_recursive: bool,
    pub tally: Tally,
    pub children: Vec<usize>,
}

impl Tree {
    pub fn new(snapshot: &Snapshot, by_path: Vec<Tally>) -> Self {
        let mut tree = Self::default();
        let mut places = FxHashMap::default();
        let mut node_of_path: Vec<Option<usize>> = Vec::with_capacity(by_path.len());
        for (path, mut tally) in snapshot.paths.iter().zip(by_path) {
            let parent = path.parent.and_then(|parent| node_of_path[parent as usize]);
            let region = path.region as usize;
            // A leaked guard must not adopt all that its thread does afterwards.
            if path.kind == PathKind::Outlived && tally.calls == 0 {
                node_of_path.push(parent);
                continue;
            }
            let mut around = std::iter::successors(parent, |&inner| tree.nodes[inner].parent);
            let outer_call = match path.kind {
                PathKind::Recursive => around.find(|&outer| tree.nodes[outer].region == region),
                _ => None,
            };
            let node = outer_call
                .filter(|_| outer_call == parent)
                .unwrap_or_else(|| {
                    *places.entry((parent, region)).or_insert_with(|| {
                        let depth = parent.map_or(0, |parent| tree.nodes[parent].depth + 1);
                        let is_recursive = outer_call.is_some();
                        tree.nodes.push(TreeNode {
                            region,
                            parent,
                            depth,
                            is_recursive,
                            ..TreeNode::default()
                        });
                        tree.nodes.len() - 1
                    })
                });
            if let Some(outer) = outer_call {
                for (at, count) in tally.counts.iter_mut().enumerate() {
                    let total = &mut tree.nodes[outer].tally.count_mut(count.column, at).total;
                    *total = total.saturating_add(std::mem::take(&mut count.total));
                }
            }
            match &mut tree.nodes[node].tally {
                empty if empty.counts.is_empty() => *empty = tally,
                known => known.merge(&tally),
            }
            node_of_path.push(Some(node));
        }
        tree.link();
        tree
    }

    /// Links the nodes that have a finished call in or below them, costliest first.
    fn link(&mut self) {
        let mut weights = vec![0; self.nodes.len()];
        for index in (0..self.nodes.len()).rev() {
            let node = &mut self.nodes[index];
            node.children
                .sort_by_key(|&child| (Reverse(weights[child]), child));
            if node.tally.calls == 0 && node.children.is_empty() {
                continue;
            }
            // Wall time is every tally's first column.
            let own = node
                .tally
                .counts
                .first()
                .map_or(0, |wall| wall.total.max(wall.exclusive));
            let below = node
                .children
                .iter()
                .fold(0, |sum: u64, &child| sum.saturating_add(weights[child]));
            weights[index] = own.max(below);
            match node.parent {
                Some(parent) => self.nodes[parent].children.push(index),
                None => self.roots.push(index),
            }
        }
        self.roots
            .sort_by_key(|&root| (Reverse(weights[root]), root));
    }

    pub fn in_order(&self) -> impl Iterator<Item = usize> {
        let mut stack: Vec<usize> = self.roots.iter().rev().copied().collect();
        std::iter::from_fn(move || {
            stack
                .pop()
                .inspect(|&node| stack.extend(self.nodes[node].children.iter().rev()))
        })
    }
}
