program arrays
  implicit none
  real(8), allocatable :: values(:)
  character(len=:), allocatable :: text
  integer :: i
  values = [1d0]
  text = ""
  do i = 1, 300
    values = [cshift(values, 1), real(i, 8)]
    text = trim(text) // "x"
  end do
  print *, sum(values), len(text)
end program
