// No WebRTC is opened here, so Chromium is all that it needs.
import { ensureChromium, findChromium } from '../../scripts/system-tools.mjs';

ensureChromium();
process.env.CHROME_PATH = findChromium();
await import('./main.ts');
