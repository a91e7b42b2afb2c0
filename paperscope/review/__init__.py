"""The peer-review track. It is for studying peer review, and must not be used in real review."""

NOTICE = (
    "The review track is for studying peer review, and must not be used in real review. Review-5K may not be "
    "redistributed, used to identify reviewers or authors, or used commercially without permission. Cite CycleReviewer "
    "(arXiv 2411.00816) and AgentReview (arXiv 2406.12708)."
)
