// @ts-check
// What the tests' expressions may use. The browser runs it before each page's own script.
'use strict';

/** @type {string[]} */
const problems = [];

addEventListener('error', event => problems.push(event.message));
addEventListener('securitypolicyviolation', event => problems.push(event.blockedURI));

/** Waits until what came into view is drawn, and fails if the page's script has. */
async function settled() {
	await new Promise(requestAnimationFrame);
	await new Promise(resolve => setTimeout(resolve));
	if (problems.length)
		throw new Error(problems.join());
}

/** @type {(selector: string, parent?: ParentNode) => HTMLElement[]} */
const shown = (selector, parent = document) =>
	/** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]).filter(e => e.getClientRects().length);

/** @type {(selector: string, parent?: ParentNode) => (string | null)[]} */
const texts = (selector, parent) => shown(selector, parent).map(element => element.textContent);

/** @type {(selector: string, text: string) => HTMLElement} */
const named = (selector, text) => shown(selector).filter(element => element.textContent === text)[0];

/** @type {(name: string) => HTMLElement} */
const plotOf = name => /** @type {HTMLElement} */ (named('.plot b', name).closest('figure'));

/** @type {(name: string, chart?: string) => HTMLElement} */
const chartOf = (name, chart = 'histogram') => shown(`.${chart} .area`, plotOf(name))[0];

/** @type {(name: string) => HTMLElement} */
const frameOf = name => named('.graph div', name);

/** @type {(name: string) => number} in percent of the graph's */
const frameWidth = name => Math.round(200 * frameOf(name).offsetWidth / shown('.graph')[0].offsetWidth) / 2;

/** @type {(name: string) => HTMLElement} in a timeline */
const scopeOf = name => shown('.slow .graph div').filter(box => box.textContent?.startsWith(name))[0];

/** @type {(name: string) => number[]} where it begins and ends, in percent of the timeline */
function spanOf(name) {
	const { offsetLeft, offsetWidth } = scopeOf(name), whole = shown('.slow .graph')[0].offsetWidth;

	return [offsetLeft, offsetLeft + offsetWidth].map(pixels => Math.round(100 * pixels / whole));
}

/** @type {(number: number) => (string | null)[]} of the first table, from 1 */
const tableColumn = number => texts(`td:nth-child(${number})`, shown('table')[0]);

/** @type {(element: Element, property: string) => number[]} red, green and blue, up to 255 */
function colourOf(element, property) {
	const context = /** @type {CanvasRenderingContext2D} */ (document.createElement('canvas').getContext('2d'));

	context.fillStyle = getComputedStyle(element).getPropertyValue(property);
	context.fillRect(0, 0, 1, 1);
	return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}

/** @type {(element: Element) => boolean} */
function isInView(element) {
	const { left, top, right, bottom } = element.getBoundingClientRect();

	return element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
}

/** @type {(element: Element, across: number) => Promise<{x: number, y: number}>} */
async function pointOn(element, across) {
	element.scrollIntoView({ block: 'center', inline: 'center' });
	await settled();

	const box = element.getBoundingClientRect();

	return { x: box.left + across * box.width, y: box.top + box.height / 2 };
}
