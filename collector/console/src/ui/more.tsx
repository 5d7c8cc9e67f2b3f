/** The last row of a list that has more pages. */
export function More({ read }: { read?: () => void }) {
  if (!read) return null;
  return (
    <div class="item">
      <button type="button" class="link" onClick={read}>
        Show more
      </button>
    </div>
  );
}
