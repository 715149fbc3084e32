fn main() {
    yew::Renderer::<warren_www::shell::Shell>::new().render();
}
