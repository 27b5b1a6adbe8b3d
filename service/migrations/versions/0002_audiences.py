"""What lets every document carry its session's audience, and lets a query do without a ceiling."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # The sequence of the last change of status or access. The index is built anew, so earlier ones do not matter.
    op.execute("ALTER TABLE sessions ADD audience_sequence bigint NOT NULL DEFAULT 0")
    # No session with a higher number was admitted by the watermark.
    op.execute("ALTER TABLE watermarks ADD last_number integer NOT NULL DEFAULT 0")
