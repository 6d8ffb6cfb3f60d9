//! Review comments, which are kept in their worktree's record.

use berth_shared::ids::{CommentId, MessageId, WorktreeId};
use berth_shared::ipc::review::{AnchorComment, PlaceComments};
use berth_shared::methods::{ReviewAdd, ReviewRm};
use berth_shared::review::Comment;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result, limits};

use super::WorktreeService;

/// What a comment may take in a message beside its path, code and text.
const FRAME_BYTES: usize = 100;
/// Leaves room for the message's opening, and for paths that grow in a rename.
const TOTAL_BYTES: usize = limits::PROMPT_BYTES * 3 / 4;

impl WorktreeService {
    /// Adds a comment, and waits until it is durable.
    pub async fn add_comment(&self, asked: ReviewAdd) -> Result<Comment> {
        let ReviewAdd { worktree, path, line, end_line, text, code, commit, key } = asked;
        let end_line = end_line.unwrap_or(line);
        if line == 0 || !(line..line.saturating_add(limits::COMMENT_LINES)).contains(&end_line) {
            return Err(Error::invalid(format!("{line} to {end_line} is not a range of lines"))
                .hint(format!(
                    "lines count from 1, and a comment covers up to {}",
                    limits::COMMENT_LINES
                )));
        }
        if text.trim().is_empty() {
            return Err(Error::invalid("the comment is empty"));
        }
        let tree = self.select_worktree(&worktree).await?;
        let id = key.map_or_else(CommentId::generate, |key| CommentId::of_key(&key));
        let comment = Comment {
            id: id.clone(),
            path,
            line,
            end_line,
            text,
            code: String::new(),
            commit,
            outdated: false,
            sent: None,
            created_at: Timestamp::now(),
        };
        let anchored = self
            .read_in(tree.as_str(), |site| AnchorComment {
                site,
                comment: comment.clone(),
                expected: code.clone(),
            })
            .await?;
        let added = self.edit_worktree(&tree, |tree| {
            let comments = &mut tree.record.comments;
            let size = |it: &Comment| it.path.len() + it.code.len() + it.text.len() + FRAME_BYTES;
            let bytes: usize =
                comments.values().chain([&anchored]).map(|it| size(&it.comment)).sum();
            if !comments.contains_key(&id)
                && (comments.len() >= limits::COMMENTS || bytes > TOTAL_BYTES)
            {
                let message = format!(
                    "a worktree has up to {} comments, of {TOTAL_BYTES} bytes in all",
                    limits::COMMENTS
                );
                return Err(Error::new(Code::LimitReached, message)
                    .hint("delete some with `berth review rm`"));
            }
            Ok(comments.entry(id).or_insert(anchored).comment.clone())
        })??;
        self.journal.durable().await.map(|()| added)
    }

    /// A worktree's comments, at the lines where their code is now.
    pub async fn comments(&self, id: &WorktreeId) -> Result<Vec<Comment>> {
        let comments =
            self.read(|catalog| catalog.worktree(id).map(|it| it.record.comments.clone()))?;
        if comments.is_empty() {
            return Ok(Vec::new());
        }
        self.read_in(id.as_str(), |site| PlaceComments { site, comments: comments.clone() }).await
    }

    /// Deletes comments. One that is gone already is no error.
    pub async fn remove_comments(&self, ReviewRm { worktree, ids }: ReviewRm) -> Result<()> {
        let id = self.select_worktree(&worktree).await?;
        self.edit_worktree(&id, |tree| tree.record.comments.retain(|id, _| !ids.contains(id)))?;
        self.journal.durable().await
    }

    /// Notes that a message has taken these comments to an agent.
    pub async fn mark_sent(
        &self,
        id: &WorktreeId,
        sent: &[Comment],
        message: &MessageId,
    ) -> Result<()> {
        self.edit_worktree(id, |tree| {
            for comment in sent {
                if let Some(stored) = tree.record.comments.get_mut(&comment.id) {
                    stored.comment.sent = Some(message.clone());
                }
            }
        })?;
        self.journal.durable().await
    }
}
