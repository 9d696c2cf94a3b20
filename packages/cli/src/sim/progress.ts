/** A progress bar on standard error. It shows only on a terminal, so that logs and pipes stay clean. */
const WIDTH = 30;

/** Shows the progress, from 0 to 1, while `work` runs. */
export async function withProgress<Result>(
  work: (onProgress: (ratio: number) => void) => Promise<Result>,
): Promise<Result> {
  const { stderr } = process;
  let shown = '';
  function draw(text: string): void {
    if (stderr.isTTY && text !== shown) stderr.write(`\r${(shown = text)}\x1b[K`);
  }
  try {
    return await work((ratio) =>
      draw(`${'█'.repeat(Math.floor(WIDTH * ratio)).padEnd(WIDTH, '░')} ${Math.floor(100 * ratio)}%`),
    );
  } finally {
    draw('');
  }
}
