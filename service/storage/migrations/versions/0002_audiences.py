"""What lets every document carry its session's audience, and lets a query do without a ceiling."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # The sequence of the last change of status or access. The index is built anew, so earlier ones do not matter.
    op.execute("ALTER TABLE sessions ADD audience_sequence bigint NOT NULL DEFAULT 0")
    # A trigger sets it, because a worker of the previous release may still be taking changes during an upgrade.
    op.execute(
        """
        CREATE FUNCTION note_new_audience() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.audience_sequence = NEW.sequence; RETURN NEW; END'
        """
    )
    op.execute(
        """
        CREATE TRIGGER new_audience BEFORE UPDATE ON sessions FOR EACH ROW
        WHEN ((OLD.status, OLD.shared, OLD.readers) <> (NEW.status, NEW.shared, NEW.readers))
        EXECUTE FUNCTION note_new_audience()
        """
    )
    # No session with a higher number was admitted by the watermark.
    op.execute("ALTER TABLE watermarks ADD last_number integer NOT NULL DEFAULT 0")
