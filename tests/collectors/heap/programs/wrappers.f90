! Each block has a size of its own, and the line that is to blame for it names that size.
module fields
  real(8), allocatable :: pressure(:), density(:)
contains
  subroutine allocate_array(array, n)
    real(8), allocatable, intent(out) :: array(:)
    integer, intent(in) :: n
    allocate(array(n))
  end subroutine
  subroutine allocate_density(n)
    integer, intent(in) :: n
    allocate(density(n)) ! 16000
  end subroutine
end module

program main
  use fields
  call allocate_array(pressure, 1000) ! 8000
  call allocate_density(2000)
end program
